#include "ssb/backend.h"

#include <algorithm>

namespace assay::ssb {

Geometry::Geometry(const CleanScan& clean, double scan_step_times_aperture)
    : scan(clean.store.scan),
      frequency_step((scan_step_times_aperture * point(scan.rows, scan.columns)).cwiseInverse()) {
  pixels.width = 1 / clean.aperture.radius;
  for (const DiskPixel& pixel : clean.pixels) {
    pixels.positions.emplace_back((point(pixel.row, pixel.column) - clean.aperture.center) *
                                  pixels.width);
  }
}

std::vector<Index> Geometry::spread_pixels(Index at_least) const {
  const Index count = std::ssize(pixels.positions);
  const Index step = std::max<Index>(1, count / at_least);
  std::vector<Index> chosen;
  for (Index i = step / 2; i < count; i += step) chosen.push_back(i);
  return chosen;
}

}  // namespace assay::ssb
