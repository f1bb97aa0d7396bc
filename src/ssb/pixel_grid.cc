#include "ssb/pixel_grid.h"

#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::ssb {

PixelGrid::PixelGrid(const Pixels& pixels) {
  const Index side = fast_fft_length(static_cast<Index>(2 / pixels.aperture.width) + 2);
  shape = {side, side};
  for (const Vector2& k : pixels.positions) {
    const Vector2 offset = (k - pixels.positions[0]) / pixels.aperture.width;
    cells.push_back(wrap(std::lround(offset[0]), side) * side + wrap(std::lround(offset[1]), side));
  }
}

}  // namespace assay::ssb
