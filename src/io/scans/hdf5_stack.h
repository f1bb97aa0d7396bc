#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "io/hdf5/filters.h"
#include "io/hdf5/h5.h"

namespace assay::io {

// The fpd package puts an axis for the counter between the scan's and the detector's.
inline bool has_spare_axis(const std::vector<Index>& dimensions) {
  return dimensions.size() == 5 && dimensions[2] == 1;
}

// The frames of one 3D or 4D HDF5 dataset.
class Hdf5Stack {
 public:
  Hdf5Stack(const std::filesystem::path& file, const std::string& dataset);

  [[nodiscard]] const FramesInfo& info() const { return info_; }

  // Safe on many threads. Where a chunk is one frame, it is decoded outside HDF5's lock.
  void read(Index first, Index count, std::byte* out) const;

 private:
  void inspect_chunks(const h5::Handle& file);
  [[nodiscard]] std::vector<hsize_t> offset_of(Index frame) const;
  void read_raw_chunk(Index frame, std::byte* out) const;
  void read_through_library(Index first, Index count, std::byte* out) const;
  [[noreturn]] void report_damage(Index frame) const;

  FramesInfo info_;
  h5::Handle dataset_;
  h5::Handle memory_type_;
  std::vector<Filter> pipeline_;
  bool raw_chunks_ = false;
  bool spare_axis_ = false;
};

}  // namespace assay::io
