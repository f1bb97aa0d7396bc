#pragma once

#include <vector>

#include "ssb/geometry.h"

namespace assay::ssb {

// The detector's pixels as cells of a square that is quick to transform.
struct PixelGrid {
  explicit PixelGrid(const Pixels& pixels);

  Shape shape;
  std::vector<Index> cells;
};

// A rectangle of the detector that holds the whole aperture, for blurring. Each row ends in
// kBlurReach dark cells, so that the rectangle can be taken as one long line.
struct Canvas {
  explicit Canvas(const Pixels& pixels);

  Pixels cells;  // in row-major order
  Index stride;
  std::vector<Index> places;  // of `pixels` among the cells
};

}  // namespace assay::ssb
