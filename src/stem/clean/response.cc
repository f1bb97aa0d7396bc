#include "stem/clean/response.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/numbers.h"

namespace assay::stem {

double find_dark_offset(const Image<double>& mean, const Disk& disk) {
  constexpr double kRim_px = 3;
  constexpr std::size_t kFewestPixels = 30;
  constexpr double kLeastOffset = 0.02;  // of the disk's height
  // Scattered electrons thin out with the angle, and so leave more of a slope than this.
  constexpr double kMostSlope = 0.2;

  std::vector<double> inside;
  std::vector<std::pair<double, double>> outside;  // by distance
  for (Index row = 0; row < mean.shape.rows; ++row) {
    for (Index column = 0; column < mean.shape.columns; ++column) {
      const double beyond = disk.offset(row, column).norm() - disk.radius;
      if (beyond < 0) inside.push_back(mean(row, column));
      if (beyond > kRim_px) outside.emplace_back(beyond, mean(row, column));
    }
  }
  if (inside.empty() || outside.size() < kFewestPixels) return 0;
  std::ranges::sort(outside);
  const auto median_of_tenths = [&](std::size_t first, std::size_t end) {
    std::vector<double> values;
    for (std::size_t i = first * outside.size() / 10; i < end * outside.size() / 10; ++i)
      values.push_back(outside[i].second);
    return median(values);
  };
  const double farthest = median_of_tenths(9, 10);
  const bool flat = std::abs(median_of_tenths(0, 5) - farthest) < kMostSlope * std::abs(farthest);
  const double height = median(inside) - farthest;
  return flat && height > 0 && std::abs(farthest) > kLeastOffset * height ? farthest : 0;
}

std::optional<Clipping> find_clipping(std::span<const double> values) {
  constexpr double kLeastShare = 0.01;
  constexpr double kLeastMissing = 20;
  if (values.empty()) return std::nullopt;
  const auto [least, largest] = std::ranges::minmax(values);
  const auto count = static_cast<double>(values.size());
  const auto reaching = static_cast<double>(std::ranges::count(values, largest));
  // A pattern with no noise and no specimen has one value all over its plateau.
  if (reaching < kLeastShare * count || largest != std::round(largest) || largest == least)
    return std::nullopt;
  // By Poisson's law, this many more would have been one count higher. The step between values
  // stands for one count, since a detector may have a gain.
  double below = least;
  for (const double value : values) below = value < largest ? std::max(below, value) : below;
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double missing = reaching * (mean - least) / (largest - least + (largest - below));
  if (missing < kLeastMissing) return std::nullopt;
  return Clipping{largest, reaching / count};
}

}  // namespace assay::stem
