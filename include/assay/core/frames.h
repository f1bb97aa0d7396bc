#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/element_type.h"

namespace assay {

inline constexpr Index kMaxDetectorSide = 8192;
inline constexpr Index kMaxScanSide = 16384;

// One axis of an array, as a file describes it. The unit is such as "nm", "1/A" or "mrad".
struct Axis {
  double step = 0;
  std::string unit;
};

bool detector_comes_first(std::span<const Axis> axes);

// Frames by their numbers, kept as runs.
class FrameSet {
 public:
  void add(Index first, Index count = 1);
  [[nodiscard]] bool contains(Index frame) const;
  [[nodiscard]] Index size() const;
  // From each run's first frame to the one after its last.
  [[nodiscard]] const std::map<Index, Index>& runs() const { return runs_; }

  // Adds those of `other` from `first` up to `end`, with `first` numbered as `target`.
  void add_from(const FrameSet& other, Index first, Index end, Index target);

 private:
  std::map<Index, Index> runs_;
};

// How far a scan's field has moved from that of the first scan, in steps along the two axes.
using Drift = std::array<double, 2>;

// What a source knows about its frames.
struct FramesInfo {
  std::string format = "array";
  std::vector<std::filesystem::path> files;  // every file that is read, the named one first
  std::string dataset;
  Index summed = 1;           // how many scans each frame is the sum of
  std::vector<Drift> drifts;  // of those scans, if they were registered
  Index buffer_bytes = 0;     // the most that the source keeps in memory while it is read

  ElementType element_type = ElementType::uint16;  // one that `holds_counts`
  Index frame_count = 0;
  std::optional<Shape> scan_shape;
  Shape detector_shape;
  std::vector<Index> flagged_pixels;    // row-major indices that the detector marks as bad
  FrameSet lost_frames;                 // never recorded, whatever they read as
  std::optional<double> largest_count;  // the detector marks an invalid value with a larger one
  bool axes_are_known = false;          // whether anything shows that the scan's axes come first
  bool axes_are_reversed = false;       // the writer stores all of an array's axes in reverse order

  std::optional<double> voltage_kV;
  std::optional<double> semiangle_mrad;
  std::optional<double> scan_step_A;
  std::optional<double> row_step_A;  // if it differs from the step between columns
  std::string step_doubt;            // a sentence, if there is a reason not to rely on those steps
  std::optional<double> detector_step_mrad;
  std::optional<double> detector_step_inv_A;

  std::vector<std::string> warnings;

  // Takes the counts and shapes from the dimensions of a 3D or 4D array, and checks their limits.
  void set_dimensions(std::span<const Index> dimensions);

  // Takes the steps of the scan and the detector from three or four axes, and warns of a unit that
  // it does not understand.
  void set_axes(std::span<const Axis> axes);

  // That of `bin_frames`.
  [[nodiscard]] FramesInfo binned(Index factor) const;

  // `given` if there is one, else the source's own shape. It must account for every frame.
  [[nodiscard]] Shape resolve_scan_shape(std::optional<Shape> given) const;

  // `largest_count`, or else one below 2^n - 1 for an unsigned type of 16 bits or more.
  [[nodiscard]] double largest_valid() const;

  // A refusal's message, followed by the warnings, which may give its cause.
  [[nodiscard]] std::string with_warnings(std::string refusal) const;

  [[nodiscard]] Index frame_bytes() const { return detector_shape.size() * size_of(element_type); }
};

// A rectangle within a frame.
struct Crop {
  Index top;
  Index left;
  Shape shape;
};

// Detector frames in scan order, read on demand and as often as needed.
class Frames {
 public:
  virtual ~Frames() = default;

  [[nodiscard]] const FramesInfo& info() const { return info_; }

  // Writes `count` row-major frames to `out`, with their stored values in this machine's byte
  // order. Many threads may call it at once.
  void read(Index first, Index count, void* out) const;

  // Writes that part of every frame to `out`. A source may know a quicker way than by whole frames.
  virtual void read_crop(const Crop& crop, std::byte* out) const;

  // For `bin_frames`, from a source that need not make whole frames first.
  [[nodiscard]] virtual std::shared_ptr<const Frames> bin_directly(Index /*factor*/) const {
    return nullptr;
  }

 protected:
  virtual void read_frames(Index first, Index count, std::byte* out) const = 0;

  FramesInfo info_;
};

// A 3D or 4D array in memory, in the terms of NumPy's array interface.
struct ArrayView {
  const void* data = nullptr;
  std::string type;  // such as "<u2" or ">f4"
  std::vector<Index> shape;
  std::vector<Index> strides;  // in bytes; empty for row-major order
};

// Frames over an array, with no copy. `owner` is held for as long as the frames live.
std::shared_ptr<Frames> view_frames(const ArrayView& array, std::shared_ptr<const void> owner = {});

// The frames of a cube whose detector axes come first, as its stored `axes` or else its data show.
// They keep a part of `memory_bytes`, or of what is free, and read the source once for each such
// part.
std::shared_ptr<Frames> swap_axes(std::shared_ptr<const Frames> frames,
                                  std::span<const Axis> axes = {}, Index memory_bytes = 0);

// Adds squares of `factor` pixels a side, and drops the rows and columns that are left over. A sum
// with a flagged pixel in it is flagged, and one with an invalid value in it is NaN.
std::shared_ptr<const Frames> bin_frames(std::shared_ptr<const Frames> frames, Index factor);

// Adds repeated scans of one field, likewise. With a drift for each, and their shape, it moves them
// back by whole steps. The first scan stands in where another has then left the field.
std::shared_ptr<const Frames> add_frames(const std::vector<std::shared_ptr<const Frames>>& scans,
                                         Shape scan_shape = {},
                                         const std::vector<Drift>& drifts = {});

}  // namespace assay
