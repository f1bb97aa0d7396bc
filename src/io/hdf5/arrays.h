#pragma once

#include <filesystem>

#include "assay/core/array.h"

namespace assay::io {

// Every dataset under its path, with each member of a compound apart.
Arrays read_hdf5_arrays(const std::filesystem::path& path);

}  // namespace assay::io
