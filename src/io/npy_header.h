#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

namespace assay::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string type;  // such as "<u2"; empty for records
  bool fortran_order = false;
  std::vector<Index> shape;
  Index data_offset = 0;
};

NpyHeader read_npy_header(const std::filesystem::path& path);

}  // namespace assay::io
