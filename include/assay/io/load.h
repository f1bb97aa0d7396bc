#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "assay/core/frames.h"

namespace assay::io {

// Opens a Dectris master file, any HDF5 file with a 3D or 4D dataset, or a .npy file, judged by
// its contents. `dataset` picks one where an HDF5 file has several. No frame is read yet.
std::shared_ptr<Frames> load(const std::filesystem::path& path, const std::string& dataset = {});

}  // namespace assay::io
