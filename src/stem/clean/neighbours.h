#pragma once

#include <cmath>

#include "assay/core/image.h"

// NaN marks a missing pixel throughout.
namespace assay::stem {

// Calls use(r, c) for each other pixel within `reach` rows and columns that is not missing.
template <typename Use>
void for_each_neighbour(const Image<double>& image, Index row, Index column, Index reach,
                        const Use& use) {
  for (Index r = row - reach; r <= row + reach; ++r) {
    for (Index c = column - reach; c <= column + reach; ++c) {
      if ((r != row || c != column) && image.shape.contains(r, c) && !std::isnan(image(r, c)))
        use(r, c);
    }
  }
}

// Each pixel's neighbours' median, or NaN where it has none. Edges survive; lone outliers do not.
Image<double> median_of_neighbours(const Image<double>& image);

// Grows the good pixels into the missing ones.
Image<double> fill_gaps(Image<double> image);

}  // namespace assay::stem
