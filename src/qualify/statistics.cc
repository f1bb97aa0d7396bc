#include "qualify/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace assay::qualify {
namespace {

constexpr double kConfidence = 0.95;

double time_of(const Times& times, std::string_view stage) {
  const auto found = times.find(stage);
  return found == times.end() ? 0 : found->second;
}

// Between two middle values it is the geometric mean, so that swapping the sides inverts a ratio.
double middle(std::vector<double> values) {
  std::ranges::sort(values);
  return std::sqrt(values[values.size() / 2]) * std::sqrt(values[(values.size() - 1) / 2]);
}

// How many of `count` sorted values can be dropped from each end, and the chance that the rest
// still straddle the true median. The number of values below that median is binomial.
std::pair<std::size_t, double> trim_for_interval(std::size_t count) {
  const auto n = static_cast<double>(count);
  double log_chance = -n * std::numbers::ln2;
  double coverage = 1 - 2 * std::exp(log_chance);
  for (std::size_t dropped = 0;; ++dropped) {
    const auto next = static_cast<double>(dropped + 1);
    log_chance += std::log((n + 1 - next) / next);
    const double narrower = coverage - 2 * std::exp(log_chance);
    if (narrower < kConfidence) return {dropped, coverage};
    coverage = narrower;
  }
}

}  // namespace

std::vector<double> ratios(std::span<const Pair> pairs, std::string_view stage) {
  std::vector<double> values;
  for (const Pair& pair : pairs) {
    const double baseline = time_of(pair.baseline, stage);
    const double ratio = time_of(pair.candidate, stage) / baseline;
    if (baseline > 0 && ratio > 0 && std::isfinite(ratio)) values.push_back(ratio);
  }
  return values;
}

std::optional<Estimate> estimate(std::span<const Pair> pairs, std::string_view stage) {
  std::vector<double> sorted = ratios(pairs, stage);
  if (sorted.size() != pairs.size() || sorted.size() < kMinPairs) return std::nullopt;
  std::ranges::sort(sorted);
  const auto [dropped, coverage] = trim_for_interval(sorted.size());
  const auto median_time = [&](Times Pair::*side) {
    std::vector<double> times;
    for (const Pair& pair : pairs) times.push_back(time_of(pair.*side, stage));
    return middle(std::move(times));
  };
  const std::array interval{sorted[dropped], sorted[sorted.size() - 1 - dropped]};
  return Estimate{std::clamp(middle(sorted), interval[0], interval[1]), interval, coverage,
                  median_time(&Pair::baseline), median_time(&Pair::candidate)};
}

double calibrated_effect(double planned, const Estimate& calibration) {
  return std::max({planned, 1 - calibration.interval[0], calibration.interval[1] - 1});
}

Verdict decide(const Estimate& estimate, double planned_effect, double calibrated_effect) {
  const auto [low, high] = estimate.interval;
  if (high < 1 - calibrated_effect) return Verdict::faster;
  if (low > 1 + calibrated_effect) return Verdict::slower;
  return low >= 1 - planned_effect && high <= 1 + planned_effect ? Verdict::equivalent
                                                                 : Verdict::inconclusive;
}

}  // namespace assay::qualify
