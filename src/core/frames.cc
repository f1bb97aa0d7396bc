#include "assay/core/frames.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "core/reject.h"

namespace assay {
namespace {

void check_sides(std::string_view what, Shape shape, Index limit) {
  if (shape.rows < 1 || shape.columns < 1 || shape.rows > limit || shape.columns > limit) {
    reject("The {} is {} x {}, but each side must be between 1 and {}.", what, shape.rows,
           shape.columns, limit);
  }
}

}  // namespace

void FrameSet::add(Index first, Index count) {
  if (count <= 0) return;
  Index end = first + count;
  auto run = runs_.upper_bound(first);
  if (run != runs_.begin() && std::prev(run)->second >= first) first = (--run)->first;
  for (; run != runs_.end() && run->first <= end; run = runs_.erase(run))
    end = std::max(end, run->second);
  runs_.emplace(first, end);
}

bool FrameSet::contains(Index frame) const {
  const auto after = runs_.upper_bound(frame);
  return after != runs_.begin() && std::prev(after)->second > frame;
}

Index FrameSet::size() const {
  Index count = 0;
  for (const auto& [first, end] : runs_) count += end - first;
  return count;
}

void FrameSet::add_from(const FrameSet& other, Index first, Index end, Index target) {
  auto run = other.runs_.upper_bound(first);
  if (run != other.runs_.begin()) --run;
  for (; run != other.runs_.end() && run->first < end; ++run) {
    const Index start = std::max(first, run->first);
    add(target + start - first, std::min(end, run->second) - start);
  }
}

double FramesInfo::largest_valid() const {
  if (largest_count) return *largest_count;
  const int bits = 8 * static_cast<int>(size_of(element_type));
  if (kind_of(element_type) != 'u' || bits == 8) return INFINITY;
  return std::floor(std::nextafter(std::ldexp(1.0, bits) - 1, 0));
}

std::string FramesInfo::with_warnings(std::string refusal) const {
  for (const std::string& warning : warnings) {
    if (refusal.find(warning) == std::string::npos) refusal += " " + warning;
  }
  return refusal;
}

void FramesInfo::set_dimensions(std::span<const Index> dimensions) {
  const std::size_t rank = dimensions.size();
  if (rank != 3 && rank != 4) {
    reject("A scan has 4 dimensions, or 3 as a stack of frames, but this array has {}.", rank);
  }
  detector_shape = {dimensions[rank - 2], dimensions[rank - 1]};
  check_sides("detector shape", detector_shape, kMaxDetectorSide);
  if (rank == 4) {
    scan_shape = Shape{dimensions[0], dimensions[1]};
    check_sides("scan shape", *scan_shape, kMaxScanSide);
  }
  frame_count = rank == 4 ? scan_shape->size() : dimensions[0];
  if (frame_count < 1 || frame_count > kMaxScanSide * kMaxScanSide) {
    reject("The array has {} frames, but the count must be between 1 and {}.", frame_count,
           kMaxScanSide * kMaxScanSide);
  }
}

Shape FramesInfo::resolve_scan_shape(std::optional<Shape> given) const {
  if (!given && !scan_shape) {
    throw InputError(
        with_warnings(fmt::format("The data hold {} frames but no scan shape, so give it as rows "
                                  "and columns, with --scan-shape (scan_shape in Python).",
                                  frame_count)));
  }
  const Shape shape = given ? *given : *scan_shape;
  check_sides("scan shape", shape, kMaxScanSide);
  if (shape.size() != frame_count) {
    const bool spare = !scan_shape && frame_count > shape.size();
    throw InputError(with_warnings(fmt::format(
        "A scan shape of {} x {} needs {} frames, but the data hold {}.{}", shape.rows,
        shape.columns, shape.size(), frame_count,
        spare ? " If the spare ones come first, give --skip-frames (skip_frames in Python)."
              : "")));
  }
  return shape;
}

void Frames::read(Index first, Index count, void* out) const {
  if (first < 0 || count < 0 || count > info_.frame_count - first) {
    reject("Cannot read {} frames from frame {}: there are {}.", count, first, info_.frame_count);
  }
  if (!holds_counts(info_.element_type))
    reject("Counts must be integers or real floats, not {}.", name_of(info_.element_type));
  if (count > 0) read_frames(first, count, static_cast<std::byte*>(out));
}

void Frames::read_crop(const Crop& crop, std::byte* out) const {
  const Index size = size_of(info_.element_type);
  Buffer<std::byte> frame(info_.frame_bytes());
  for (Index i = 0; i < info_.frame_count; ++i) {
    read(i, 1, frame.data());
    for (Index row = crop.top; row < crop.top + crop.shape.rows; ++row) {
      out = std::copy_n(&frame[(row * info_.detector_shape.columns + crop.left) * size],
                        crop.shape.columns * size, out);
    }
  }
}

}  // namespace assay
