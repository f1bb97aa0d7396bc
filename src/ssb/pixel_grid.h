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

}  // namespace assay::ssb
