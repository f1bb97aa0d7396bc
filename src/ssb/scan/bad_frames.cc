#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/scan/faults.h"

namespace assay::ssb {
namespace {

constexpr double kSigmas = 5;
constexpr double kEmptyShare = 0.1;
constexpr double kOverexposedRatio = 2;
constexpr Index kComparedColumns = 16;
constexpr double kFlybackShare = 0.1;  // of the usual intensity
constexpr double kFlybackShift_px = 0.5;

// The standard deviation of one value's noise, from the steps between neighbours.
template <typename Value>
double noise_of(Index count, const Value& value) {
  std::vector<double> steps;
  for (Index i = 1; i < count; ++i) {
    const double step = std::abs(value(i) - value(i - 1));
    if (!std::isnan(step)) steps.push_back(step);
  }
  constexpr double kMedianStepOverSigma = 0.954;
  return steps.empty() ? 0 : median(steps) / kMedianStepOverSigma;
}

// Whether the mean of an edge column lies outside the range of the columns beside it. Only the
// edges are tried, since a lattice along the scan makes inner columns differ too.
template <typename Value>
bool stands_apart(Shape scan, Index edge, double tolerance, const Value& value) {
  const auto column_mean = [&](Index column) {
    double sum = 0;
    double count = 0;
    for (Index row = 0; row < scan.rows; ++row) {
      const double entry = value(row * scan.columns + column);
      if (std::isnan(entry)) continue;
      sum += entry;
      ++count;
    }
    return sum / count;
  };
  double low = INFINITY;
  double high = -INFINITY;
  for (Index step = 1; step <= std::min(kComparedColumns, scan.columns - 2); ++step) {
    const double mean = column_mean(edge == 0 ? step : edge - step);
    low = std::fmin(low, mean);
    high = std::fmax(high, mean);
  }
  const double noise = noise_of(scan.size(), value) / std::sqrt(scan.rows);
  const double margin = tolerance + kSigmas * noise + (high - low) / 2;
  const double mean = column_mean(edge);
  return high > low - tolerance && (mean < low - margin || mean > high + margin);
}

bool is_flyback(const FrameMoments& moments, Index edge, double usual_total) {
  const auto along = [&](int axis) {
    return stands_apart(moments.scan, edge, kFlybackShift_px,
                        [&](Index i) { return moments.centers[i][axis]; });
  };
  return stands_apart(moments.scan, edge, kFlybackShare * usual_total,
                      [&](Index i) { return moments.totals[i]; }) ||
         along(0) || along(1);
}

}  // namespace

std::vector<Index> find_bad_frames(const FrameMoments& moments) {
  const Shape scan = moments.scan;
  const std::vector<double>& totals = moments.totals;
  std::vector<double> lit = totals;
  std::erase_if(lit, [](double total) { return total <= 0; });
  if (lit.empty()) return {};
  const double usual = median(lit);
  // With a few electrons a frame, an empty one is ordinary; so are equal totals, which hide noise.
  const double counting_noise = usual == std::round(usual) ? std::sqrt(usual) : 0;
  const double noise = noise_of(scan.size(), [&](Index i) { return totals[i]; });
  const double empty_below =
      std::min(kEmptyShare * usual, usual - std::max(3 * noise, 4 * counting_noise));
  const bool first_is_flyback = scan.columns >= 8 && is_flyback(moments, 0, usual);
  const bool last_is_flyback = scan.columns >= 8 && is_flyback(moments, scan.columns - 1, usual);

  const auto overexposed = [&](Index i) {
    const double margin = kSigmas * std::max(noise, counting_noise);
    if (totals[i] <= kOverexposedRatio * usual + margin) return false;
    // A hole in a thick specimen is bright too, but so are its neighbours.
    const double nearby = median({totals.begin() + std::max<Index>(i - 2, 0),
                                  totals.begin() + std::min(i + 3, scan.size())});
    return totals[i] > kOverexposedRatio * nearby + margin;
  };
  std::vector<Index> bad;
  for (Index i = 0; i < scan.size(); ++i) {
    const Index column = i % scan.columns;
    if (totals[i] < empty_below || overexposed(i) || (first_is_flyback && column == 0) ||
        (last_is_flyback && column == scan.columns - 1)) {
      bad.push_back(i);
    }
  }
  return bad;
}

}  // namespace assay::ssb
