#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "stem/clean/faults.h"

namespace assay::stem {
namespace {

constexpr double kBadFrameSigmas = 5;
constexpr double kEmptyShare = 0.1;
constexpr double kOverexposedRatio = 2;
constexpr Index kWidestFlyback = 3;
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
bool stands_apart(Shape scan, Index suspect, double tolerance, const Value& value) {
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
  const Index end = std::min(kWidestFlyback + kComparedColumns, scan.columns - kWidestFlyback);
  for (Index step = kWidestFlyback; step < end; ++step) {
    const double mean = column_mean(suspect < kWidestFlyback ? step : scan.columns - 1 - step);
    low = std::fmin(low, mean);
    high = std::fmax(high, mean);
  }
  const double noise = noise_of(scan.size(), value) / std::sqrt(scan.rows);
  const double margin = tolerance + kBadFrameSigmas * noise + (high - low) / 2;
  const double mean = column_mean(suspect);
  return high > low - tolerance && (mean < low - margin || mean > high + margin);
}

// How many columns in from the first, or from the last, are flyback.
Index count_flyback(const FrameMoments& moments, bool from_last, double usual_total) {
  const Shape scan = moments.scan;
  if (scan.columns < 4 * kWidestFlyback) return 0;
  Index count = 0;
  for (; count < kWidestFlyback; ++count) {
    const Index column = from_last ? scan.columns - 1 - count : count;
    const auto displaced = [&](int axis) {
      return stands_apart(scan, column, kFlybackShift_px,
                          [&](Index i) { return moments.centers[i][axis]; });
    };
    const auto total = [&](Index i) { return moments.totals[i]; };
    if (!stands_apart(scan, column, kFlybackShare * usual_total, total) && !displaced(0) &&
        !displaced(1))
      break;
  }
  return count;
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
  const double whole = usual + moments.background;
  const bool counted = whole >= 1 && std::abs(whole - std::round(whole)) < 1e-6;
  const double counting_noise = counted ? std::sqrt(whole) : 0;
  const double noise = noise_of(scan.size(), [&](Index i) { return totals[i]; });
  const double empty_below =
      std::min(kEmptyShare * usual, usual - std::max(3 * noise, 4 * counting_noise));
  const Index first_sound = count_flyback(moments, false, usual);
  const Index last_sound = scan.columns - 1 - count_flyback(moments, true, usual);

  const auto overexposed = [&](Index i) {
    const double margin = kBadFrameSigmas * std::max(noise, counting_noise);
    if (totals[i] <= kOverexposedRatio * usual + margin) return false;
    // A hole in a thick specimen is bright too, but so are its neighbours.
    const double nearby = median({totals.begin() + std::max<Index>(i - 2, 0),
                                  totals.begin() + std::min(i + 3, scan.size())});
    return totals[i] > kOverexposedRatio * nearby + margin;
  };
  std::vector<Index> bad;
  for (Index i = 0; i < scan.size(); ++i) {
    const Index column = i % scan.columns;
    if (totals[i] < empty_below || overexposed(i) || column < first_sound || column > last_sound) {
      bad.push_back(i);
    }
  }
  return bad;
}

}  // namespace assay::stem
