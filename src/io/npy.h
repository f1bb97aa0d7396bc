#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/array.h"
#include "assay/core/frames.h"

namespace assay::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr Index kLongestNpyHeader = 10012;  // NumPy's own default limit, and the preamble

struct NpyHeader {
  std::string type;  // such as "<u2"; empty for records
  bool fortran_order = false;
  std::vector<Index> shape;
  Index data_offset = 0;

  // Of the array, given where its file starts in memory.
  [[nodiscard]] ArrayView view_in(const std::byte* file) const;
};

bool is_npy(const std::filesystem::path& path);
// From the first kLongestNpyHeader bytes of an array in the file `path`.
NpyHeader parse_npy_header(std::string_view start, const std::filesystem::path& path);
NpyHeader read_npy_header(const std::filesystem::path& path);

// For two to four dimensions.
std::string make_npy_header(ElementType type, const std::vector<Index>& shape);
std::string as_npy(const Array& array);

// Nothing unless the file holds numbers.
std::optional<Array> read_npy_array(const std::filesystem::path& path);

}  // namespace assay::io
