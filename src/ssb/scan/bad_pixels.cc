#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/scan/faults.h"
#include "ssb/scan/neighbours.h"

namespace assay::ssb {
namespace {

constexpr double kSigmas = 6;
constexpr double kHotRatio = 1.5;
constexpr double kDeadRatio = 0.2;
constexpr double kLeastShareOfDisk = 0.05;  // a smaller fault does no harm

struct Levels {
  double bright = 0;
  double variance_per_unit = 0;  // 1 for electron counts; measured, since detectors have gain
};

Levels measure_levels(const Image<double>& sum) {
  const Image<double> smooth = median_of_neighbours(sum);
  Levels levels;
  for (const double value : smooth.values) levels.bright = std::fmax(levels.bright, value);
  std::vector<double> deviations;
  for (Index i = 0; i < sum.shape.size(); ++i) {
    if (smooth.values[i] > levels.bright / 2 && !std::isnan(sum.values[i])) {
      deviations.push_back(square(sum.values[i] - smooth.values[i]) / smooth.values[i]);
    }
  }
  constexpr double kMedianOfSquaredNormal = 0.455;
  if (!deviations.empty()) levels.variance_per_unit = median(deviations) / kMedianOfSquaredNormal;
  return levels;
}

}  // namespace

void mark_bad_pixels(Image<double>& sum) {
  const Levels levels = measure_levels(sum);
  if (levels.bright <= 0) return;
  const auto margin = [&](double level) {
    return kSigmas * std::sqrt(levels.variance_per_unit * std::max(level, 0.0)) +
           kLeastShareOfDisk * levels.bright;
  };
  const Image<double> original = sum;
  std::vector<double> sorted;
  for (Index row = 0; row < sum.shape.rows; ++row) {
    for (Index column = 0; column < sum.shape.columns; ++column) {
      sort_neighbours(original, row, column, sorted);
      if (sorted.empty()) continue;
      // Even on the rim a sound pixel has three neighbours as bright as itself, and three as dark.
      const std::size_t skipped = sorted.size() >= 7 ? 2 : 0;
      const double high = sorted[sorted.size() - 1 - skipped];
      const double low = sorted[skipped];
      const double value = original(row, column);
      if (value > kHotRatio * std::abs(high) + margin(high) ||
          value < std::min(kDeadRatio * low, low - margin(low))) {
        sum(row, column) = NAN;
      }
    }
  }
}

void borrow_neighbours(const Image<double>& sum, Image<Index>& slots) {
  const Image<double> typical = median_of_neighbours(sum);
  const Image<Index> own = slots;
  for (Index row = 0; row < sum.shape.rows; ++row) {
    for (Index column = 0; column < sum.shape.columns; ++column) {
      if (!std::isnan(sum(row, column)) || own(row, column) < 0) continue;
      slots(row, column) = -1;
      double closest = INFINITY;
      for (Index neighbour = 0; neighbour < 9; ++neighbour) {
        const Index r = row + neighbour / 3 - 1;
        const Index c = column + neighbour % 3 - 1;
        if (!sum.shape.contains(r, c) || own(r, c) < 0) continue;
        const double distance = std::abs(sum(r, c) - typical(row, column));
        if (distance < closest) {
          closest = distance;
          slots(row, column) = own(r, c);
        }
      }
    }
  }
}

}  // namespace assay::ssb
