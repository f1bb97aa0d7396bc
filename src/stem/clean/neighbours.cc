#include "stem/clean/neighbours.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace assay::stem {
namespace {

constexpr int kWidestGap = 64;

double median_around(const Image<double>& image, Index row, Index column,
                     std::vector<double>& sorted) {
  sorted.clear();
  for_each_neighbour(image, row, column, 1,
                     [&](Index r, Index c) { sorted.push_back(image(r, c)); });
  std::ranges::sort(sorted);
  const std::size_t count = sorted.size();
  return count == 0 ? NAN : (sorted[count / 2] + sorted[(count - 1) / 2]) / 2;
}

}  // namespace

Image<double> median_of_neighbours(const Image<double>& image) {
  Image<double> result(image.shape);
  std::vector<double> sorted;
  for (Index row = 0; row < image.shape.rows; ++row) {
    for (Index column = 0; column < image.shape.columns; ++column) {
      result(row, column) = median_around(image, row, column, sorted);
    }
  }
  return result;
}

Image<double> fill_gaps(Image<double> image) {
  const auto missing = [](double value) { return std::isnan(value); };
  std::vector<double> sorted;
  for (int round = 0; round < kWidestGap / 2 && std::ranges::any_of(image.values, missing);
       ++round) {
    const Image<double> before = image;
    for (Index i = 0; i < image.shape.size(); ++i) {
      if (!missing(before.values[i])) continue;
      image.values[i] =
          median_around(before, i / image.shape.columns, i % image.shape.columns, sorted);
    }
  }
  std::ranges::replace_if(image.values, missing, 0.0);
  return image;
}

}  // namespace assay::stem
