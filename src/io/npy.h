#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/array.h"

namespace assay::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string type;  // such as "<u2"; empty for records
  bool fortran_order = false;
  std::vector<Index> shape;
  Index data_offset = 0;
};

bool is_npy(const std::filesystem::path& path);
NpyHeader read_npy_header(const std::filesystem::path& path);

// Nothing unless the file holds numbers.
std::optional<Array> read_npy_array(const std::filesystem::path& path);

}  // namespace assay::io
