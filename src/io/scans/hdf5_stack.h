#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/filters.h"
#include "io/hdf5/h5.h"

namespace assay::io {

// The fpd package puts an axis for the counter between the scan's and the detector's.
inline bool has_spare_axis(const std::vector<Index>& dimensions) {
  return dimensions.size() == 5 && dimensions[2] == 1;
}

// A dataset, and the place to take along its second axis if that holds a Dectris's channels.
struct StackName {
  std::filesystem::path file;
  std::string dataset;
  std::optional<Index> channel = {};
};

// The frames of one 3D or 4D HDF5 dataset. Where a chunk is one frame, it is decoded outside HDF5's
// lock.
class Hdf5Stack : public Frames {
 public:
  explicit Hdf5Stack(const StackName& name);

  void read_crop(const Crop& crop, std::byte* out) const override;

 protected:
  // Looks through the file's index for what was never written.
  void find_lost_frames();
  [[nodiscard]] std::vector<Index> without_fixed_axis(std::vector<Index> sizes) const;

 private:
  void inspect_chunks(const h5::Handle& file);
  [[nodiscard]] std::vector<hsize_t> with_fixed_axis(std::vector<hsize_t> sizes,
                                                     hsize_t value) const;
  [[nodiscard]] std::vector<hsize_t> offset_of(Index frame) const;
  void read_frames(Index first, Index count, std::byte* out) const override;
  void read_raw_chunk(Index frame, std::byte* out) const;
  void read_through_library(Index first, Shape frames, const Crop& crop, std::byte* out) const;
  [[noreturn]] void report_damage(Index frame) const;

  h5::Handle dataset_;
  h5::Handle memory_type_;
  std::vector<Filter> pipeline_;
  std::vector<Index> chunk_;  // empty unless there are chunks
  bool raw_chunks_ = false;
  Index fixed_axis_ = -1;  // a spare axis or the channels'
  Index fixed_place_ = 0;
};

// The same, with `lost_frames` filled in.
class SurveyedStack final : public Hdf5Stack {
 public:
  explicit SurveyedStack(const StackName& name) : Hdf5Stack(name) { find_lost_frames(); }
};

// Refuses a dataset that is compressed in a way that cannot be undone here.
void require_filters(const h5::Handle& dataset, const std::filesystem::path& file);

// Follows a virtual dataset to its sources, and refuses one that HDF5 would read as zeros.
std::shared_ptr<Frames> open_stack(const StackName& name);

}  // namespace assay::io
