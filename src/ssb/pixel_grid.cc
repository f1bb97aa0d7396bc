#include "ssb/pixel_grid.h"

#include <algorithm>

#include "core/fft.h"
#include "core/numbers.h"
#include "stem/optics/blur.h"

namespace assay::ssb {

PixelGrid::PixelGrid(const Pixels& pixels) {
  const double radius = pixels.aperture.to_pixels().rowwise().norm().maxCoeff();
  const Index side = fast_fft_length(static_cast<Index>(2 * radius) + 2);
  shape = {side, side};
  for (Index i = 0; i < std::ssize(pixels.positions); ++i) {
    const auto cell = pixels.cell(i);
    cells.push_back(wrap(cell[0], side) * side + wrap(cell[1], side));
  }
}

Canvas::Canvas(const Pixels& pixels) : cells{{}, pixels.aperture} {
  const Eigen::Matrix2d to_pixels = pixels.aperture.to_pixels();
  const Eigen::Array2d center = -to_pixels * pixels.positions.at(0);
  const Eigen::Array2d reach =
      std::max(1.0, pixels.aperture.reach()) * to_pixels.rowwise().norm() + Vector2(1e-6, 1e-6);
  const Eigen::Array2<Index> first = (center - reach).ceil().cast<Index>();
  const Eigen::Array2<Index> last = (center + reach).floor().cast<Index>();
  stride = last[1] - first[1] + 1 + kBlurReach;
  const Eigen::Matrix2d to_radii = to_pixels.inverse();
  for (Index row = first[0]; row <= last[0]; ++row) {
    for (Index column = first[1]; column < first[1] + stride; ++column)
      cells.positions.emplace_back(pixels.positions[0] + to_radii * point(row, column));
  }
  for (Index i = 0; i < std::ssize(pixels.positions); ++i) {
    const Eigen::Array2<Index> cell = pixels.cell(i).array() - first;
    places.push_back(cell[0] * stride + cell[1]);
  }
}

}  // namespace assay::ssb
