#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "assay/core/array.h"
#include "assay/core/frames.h"

namespace assay::io {

bool is_npy(const std::filesystem::path& path);
std::shared_ptr<Frames> open_npy(const std::filesystem::path& path);

// The master file, if `path` is one or is the scan software's sidecar to one.
std::optional<std::filesystem::path> find_arina_master(const std::filesystem::path& path);
std::shared_ptr<Frames> open_arina(const std::filesystem::path& master);

std::shared_ptr<Frames> open_hdf5(const std::filesystem::path& path, const std::string& dataset);

// Nothing unless the file holds numbers.
std::optional<Array> read_npy_array(const std::filesystem::path& path);
Arrays read_hdf5_arrays(const std::filesystem::path& path);

}  // namespace assay::io
