#include "live/layout.h"

#include <cmath>

#include "core/reject.h"
#include "io/scans/merlin_lines.h"

namespace assay::live {
namespace {

bool is_a_scan(Shape shape) {
  return std::min(shape.rows, shape.columns) >= 2 &&
         std::max(shape.rows, shape.columns) <= kMaxScanSide && shape.size() <= kMaxScanFrames;
}

std::optional<Shape> announced_shape(const Announcement& announced) {
  if (is_a_scan(announced.scan)) return announced.scan;
  const Index burst = announced.frames_per_trigger;
  if (burst > 1 && announced.frames % burst == 0 && is_a_scan({announced.frames / burst, burst}))
    return Shape{announced.frames / burst, burst};
  return std::nullopt;
}

}  // namespace

Layout::Layout(const Announcement& announced, std::optional<Shape> given, bool spares)
    : series_frames(announced.frames), scan(given ? given : announced_shape(announced)) {
  const Index side = std::lround(std::sqrt(static_cast<double>(series_frames)));
  if (!scan && side * side == series_frames && is_a_scan({side, side})) {
    scan = Shape{side, side};
    remark = fmt::format("The stream gives no scan shape, so its {} frames are taken as {} x {}.",
                         series_frames, side, side);
  }
  if (!scan) {
    remark = "The stream gives no scan shape, so nothing can be imaged without --scan-shape.";
  } else if (series_frames % scan->size() != 0) {
    const auto lines =
        spares ? io::merlin::lines_with_spares(*scan, series_frames, scan->columns) : std::nullopt;
    if (lines) {
      flyback = lines->lines[1].first - scan->columns;
    } else {
      remark = fmt::format("The stream announces {} frames, which do not make scans of {} x {}.",
                           series_frames, scan->rows, scan->columns);
      scan.reset();
    }
  }
  frames = scan ? scan->size() : series_frames <= kMaxScanFrames ? series_frames : 0;
}

std::optional<Layout::Place> Layout::place(Index number) const {
  if (number < 0 || (series_frames > 0 && number >= series_frames))
    reject("Frame {} is not one of the series' {}.", number, series_frames);
  if (flyback == 0) {
    const Index each = frames > 0 ? frames : kMaxScanFrames;
    return Place{number / each, number % each};
  }
  const Index columns = scan.value().columns;
  const Index column = number % (columns + flyback);
  if (column >= columns) return std::nullopt;
  return Place{0, number / (columns + flyback) * columns + column};
}

}  // namespace assay::live
