#include "io/scans/hdf5_coverage.h"

#include <algorithm>

#include "core/memory.h"

namespace assay::io {
namespace {

template <typename T, typename Change>
void change_box(Image<T>& image, Shape first, Shape end, const Change& change) {
  for (Index row = first.rows; row < std::min(end.rows, image.shape.rows); ++row) {
    for (Index column = first.columns; column < std::min(end.columns, image.shape.columns);
         ++column)
      change(image(row, column));
  }
}

}  // namespace

Coverage::Coverage(const FramesInfo& info) : pixel_is_stored_(info.detector_shape) {
  require_memory(info.files[0].string(), 8 * static_cast<double>(info.frame_count),
                 available_memory());
  pixels_in_frame_ = Image<Index>(info.scan_shape.value_or(Shape{info.frame_count, 1}));
}

void Coverage::add(std::span<const Index> first, std::span<const Index> end) {
  const std::size_t rank = first.size();
  const Shape detector = pixel_is_stored_.shape;
  const Shape corner{first[rank - 2], first[rank - 1]};
  const Shape far{std::min(end[rank - 2], detector.rows),
                  std::min(end[rank - 1], detector.columns)};
  const Index pixels = (far.rows - corner.rows) * (far.columns - corner.columns);
  change_box(pixels_in_frame_, {first[0], rank == 4 ? first[1] : 0},
             {end[0], rank == 4 ? end[1] : 1},
             [&](Index& count) { count = std::min(count + pixels, detector.size()); });
  std::vector part{corner.rows, corner.columns, far.rows, far.columns};
  if (part == last_part_) return;
  change_box(pixel_is_stored_, corner, far, [](std::uint8_t& stored) { stored = 1; });
  last_part_ = std::move(part);
}

void Coverage::report(FramesInfo& info) const {
  const Index best = std::max<Index>(std::ranges::max(pixels_in_frame_.values), 1);
  for (Index frame = 0; frame < info.frame_count; ++frame) {
    if (pixels_in_frame_.values[frame] < best) info.lost_frames.add(frame);
  }
  if (info.lost_frames.size() == info.frame_count) return;
  for (Index pixel = 0; pixel < info.detector_shape.size(); ++pixel) {
    if (pixel_is_stored_.values[pixel] == 0) info.flagged_pixels.push_back(pixel);
  }
}

}  // namespace assay::io
