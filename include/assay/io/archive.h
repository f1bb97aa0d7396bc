#pragma once

#include <filesystem>
#include <span>

#include "assay/core/archive.h"

// A fitted model, as one HDF5 file.
namespace assay::io {

inline constexpr int kModelFormatVersion = 1;

// Throws unless `path` can be written, is none of `inputs`, and holds nothing but an earlier model.
void check_archive_output(const std::filesystem::path& path,
                          std::span<const std::filesystem::path> inputs = {});

// The file appears whole or not at all.
void save_archive(const std::filesystem::path& path, const Archive& archive);
Archive load_archive(const std::filesystem::path& path);

}  // namespace assay::io
