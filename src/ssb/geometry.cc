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

Eigen::Vector2<Index> Pixels::cell(Index i) const {
  return (aperture.to_pixels() * (positions[i] - positions[0])).array().round().cast<Index>();
}

bool Pixels::near_rim(Index i) const {
  constexpr double kRimWidth_px = 3;
  return positions[i].norm() >= std::max(0.5, 1 - kRimWidth_px * aperture.width);
}

Geometry::Geometry(const CleanScan& clean, const Eigen::Matrix2d& steps,
                   std::shared_ptr<const MeasuredAperture> measured)
    : scan(clean.store.scan),
      frequency_steps((steps * point(scan.rows, scan.columns).asDiagonal()).inverse().transpose()),
      pixels{{},
             {1 / clean.illuminated.radius, std::move(measured), clean.illuminated.make_round}} {
  for (const DiskPixel& pixel : clean.pixels) {
    pixels.positions.emplace_back(clean.illuminated.offset(pixel.row, pixel.column) *
                                  pixels.aperture.width);
  }
}

Geometry Geometry::strained(const Model& model) const {
  Geometry other = *this;
  other.frequency_steps = model.strain() * frequency_steps;
  return other;
}

Vector2 Geometry::place(const Vector2& position) const {
  const Vector2 sides = point(scan.rows, scan.columns);
  return frequency_steps.inverse().transpose() *
         ((position.array() + 0.5) / sides.array() - 0.5).matrix();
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
