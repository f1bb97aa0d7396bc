#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "assay/core/array.h"
#include "assay/core/frames.h"

namespace assay::io {

// Opens a Dectris master file, any HDF5 file with a 3D or 4D dataset, or a .npy file, judged by
// its contents. `dataset` picks one where an HDF5 file has several. No frame is read yet.
std::shared_ptr<Frames> load(const std::filesystem::path& path, const std::string& dataset = {});

// A .npy file of numbers under the name "", or an HDF5 file's datasets under their paths, with
// each member of a compound apart. Nothing for any other file.
std::optional<Arrays> load_arrays(const std::filesystem::path& path);

// UTF-8, without any byte-order mark.
std::string load_text(const std::filesystem::path& path);

}  // namespace assay::io
