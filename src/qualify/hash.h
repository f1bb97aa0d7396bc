#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "assay/core/array.h"
#include "assay/core/execution.h"

// SHA-256, in hexadecimal.
namespace assay::qualify {

std::string hash_text(std::string_view text);
std::string hash_arrays(const Arrays& arrays);

// Nothing unless `path` is a regular file that can be read.
std::optional<std::string> hash_file(const std::filesystem::path& path, const Progress& progress);

}  // namespace assay::qualify
