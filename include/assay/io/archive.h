#pragma once

#include <filesystem>

#include "assay/core/archive.h"

// A fitted model, as one HDF5 file.
namespace assay::io {

inline constexpr int kModelFormatVersion = 2;

// It is written by the rules in assay/io/save.h, and each array is freed once it is.
void save_archive(const std::filesystem::path& path, Archive archive, bool force = false);
Archive load_archive(const std::filesystem::path& path);

}  // namespace assay::io
