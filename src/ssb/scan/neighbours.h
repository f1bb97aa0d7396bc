#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "assay/core/image.h"

namespace assay::ssb {

// Fills `sorted` with the values of the up to eight pixels around one, leaving out NaN.
inline void sort_neighbours(const Image<double>& image, Index row, Index column,
                            std::vector<double>& sorted) {
  sorted.clear();
  for (Index r = row - 1; r <= row + 1; ++r) {
    for (Index c = column - 1; c <= column + 1; ++c) {
      if ((r == row && c == column) || !image.shape.contains(r, c)) continue;
      if (!std::isnan(image(r, c))) sorted.push_back(image(r, c));
    }
  }
  std::ranges::sort(sorted);
}

// Each pixel's neighbours' median, or NaN where it has none. Edges survive; lone outliers do not.
inline Image<double> median_of_neighbours(const Image<double>& image) {
  Image<double> result(image.shape);
  std::vector<double> sorted;
  for (Index row = 0; row < image.shape.rows; ++row) {
    for (Index column = 0; column < image.shape.columns; ++column) {
      sort_neighbours(image, row, column, sorted);
      const std::size_t count = sorted.size();
      result(row, column) = count == 0 ? NAN : (sorted[count / 2] + sorted[(count - 1) / 2]) / 2;
    }
  }
  return result;
}

}  // namespace assay::ssb
