#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

// As much of the shell's language as filling in a command and finding its files takes.
namespace assay::qualify {

// Whether `placeholder`, such as "{size}", is in `command` other than as the shell's own ${size}.
bool uses(std::string_view command, std::string_view placeholder);

// Puts in {size} and {out}, the folder quoted as its place in the command needs.
std::string fill_in(std::string_view command, Index size, const std::filesystem::path& out);

// The regular files that the words of `command` name from `folder`, programs on the path included,
// less those that it redirects to.
std::vector<std::filesystem::path> named_files(std::string_view command,
                                               const std::filesystem::path& folder);

}  // namespace assay::qualify
