#include "ssb/geometry.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>

namespace assay::ssb {

double Pixels::sum_aperture(int power) const {
  double sum = 0;
  for (const Vector2& k : positions) sum += std::pow(aperture(k), power);
  return sum;
}

bool Pixels::near_rim(Index i) const {
  constexpr double kRimWidth_px = 3;
  return positions[i].norm() >= std::max(0.5, 1 - kRimWidth_px * aperture.width);
}

Geometry::Geometry(const CleanScan& clean, const Eigen::Matrix2d& steps,
                   std::shared_ptr<const MeasuredAperture> measured)
    : scan(clean.store.scan),
      frequency_steps((steps * point(scan.rows, scan.columns).asDiagonal()).inverse().transpose()),
      pixels{{}, {1 / clean.illuminated.radius, std::move(measured)}} {
  for (const DiskPixel& pixel : clean.pixels) {
    pixels.positions.emplace_back((point(pixel.row, pixel.column) - clean.illuminated.center) *
                                  pixels.aperture.width);
  }
}

double Geometry::bins_per_radius(int axis) const {
  return frequency_steps.col(1 - axis).norm() / std::abs(frequency_steps.determinant());
}

std::vector<Index> Geometry::spread_pixels(Index at_least) const {
  const Index count = std::ssize(pixels.positions);
  const Index step = std::max<Index>(1, count / at_least);
  std::vector<Index> chosen;
  for (Index i = step / 2; i < count; i += step) chosen.push_back(i);
  return chosen;
}

}  // namespace assay::ssb
