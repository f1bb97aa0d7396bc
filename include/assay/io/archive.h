#pragma once

#include <filesystem>
#include <span>

#include "assay/core/archive.h"

// A fitted model, as one HDF5 file.
namespace assay::io {

inline constexpr int kModelFormatVersion = 1;

// Throws unless `path` can be written, by the rule in assay/io/save.h.
void check_archive_output(const std::filesystem::path& path,
                          std::span<const std::filesystem::path> inputs = {}, bool force = false);

// The file appears whole or not at all.
void save_archive(const std::filesystem::path& path, const Archive& archive, bool force = false);
Archive load_archive(const std::filesystem::path& path);

}  // namespace assay::io
