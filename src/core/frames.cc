#include "assay/core/frames.h"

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
    reject("The data hold {} frames but no scan shape, so give it as rows and columns.",
           frame_count);
  }
  const Shape shape = given ? *given : *scan_shape;
  check_sides("scan shape", shape, kMaxScanSide);
  if (shape.size() != frame_count) {
    reject("A scan shape of {} x {} needs {} frames, but the data hold {}.", shape.rows,
           shape.columns, shape.size(), frame_count);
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

}  // namespace assay
