#include "ssb/backend.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::ssb {

double Pixels::sum_aperture(int power) const {
  double sum = 0;
  for (const Vector2& k : positions) sum += std::pow(aperture(k), power);
  return sum;
}

std::vector<Agreement> SampleKernels::agreements(std::span<const Model> models) const {
  std::vector<Agreement> all;
  for (const Model& model : models) all.push_back(agreement(model));
  return all;
}

std::unique_ptr<Backend> make_backend(Device device, Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  if (device == Device::reference) return reference::make_backend(context, scan, geometry);
  return (device == Device::cuda ? cuda::make_backend : cpu::make_backend)(context, scan, geometry);
}

PixelGrid::PixelGrid(const Pixels& pixels) {
  const Index side = fast_fft_length(static_cast<Index>(2 / pixels.aperture.width) + 2);
  shape = {side, side};
  for (const Vector2& k : pixels.positions) {
    const Vector2 offset = (k - pixels.positions[0]) / pixels.aperture.width;
    cells.push_back(wrap(std::lround(offset[0]), side) * side + wrap(std::lround(offset[1]), side));
  }
}

Geometry::Geometry(const CleanScan& clean, const Eigen::Matrix2d& steps,
                   std::shared_ptr<const MeasuredAperture> measured)
    : scan(clean.store.scan),
      frequency_steps((steps * point(scan.rows, scan.columns).asDiagonal()).inverse().transpose()),
      pixels{{}, {1 / clean.aperture.radius, std::move(measured)}} {
  for (const DiskPixel& pixel : clean.pixels) {
    pixels.positions.emplace_back((point(pixel.row, pixel.column) - clean.aperture.center) *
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
