#include "ssb/backend.h"

#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::ssb {

double Pixels::sum_aperture(int power) const {
  double sum = 0;
  for (const Vector2& k : positions) {
    sum += std::pow(std::clamp((1 - k.norm()) / width + 0.5, 0.0, 1.0), power);
  }
  return sum;
}

PixelGrid::PixelGrid(const Pixels& pixels) {
  const Index side = fast_fft_length(static_cast<Index>(2 / pixels.width) + 2);
  shape = {side, side};
  for (const Vector2& k : pixels.positions) {
    const Vector2 offset = (k - pixels.positions[0]) / pixels.width;
    cells.push_back(wrap(std::lround(offset[0]), side) * side + wrap(std::lround(offset[1]), side));
  }
}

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
