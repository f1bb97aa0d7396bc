#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "core/draws.h"

namespace assay::draws {

inline constexpr double kLargeMean = 12;

// By rejection, from Devroye's Non-Uniform Random Variate Generation (1986), X.3.4 and its errata.
// Around the mode, the bound is a half-normal on each side, three single counts, and a far tail.
template <typename Engine>
Index poisson_of_large_mean(Engine& bits, double mean) {
  using std::numbers::pi;
  constexpr double kExcessAtOne = 1.0 / 78;
  const double mode = std::floor(mean);
  const double reach =
      std::round(std::clamp(std::sqrt(2 * mode * std::log(128 * mode / pi)), 6.0, mode));
  const double width = 2 * mode + reach;
  const auto in_tail = [&](double offset) { return -reach * (1 + offset / 2) / width; };
  enum Part { kBelow, kAbove, kMinusOne, kMode, kPlusOne, kTail };
  const std::array<double, 6> areas{
      std::sqrt(pi * mode / 2), std::sqrt(pi * width / 4) * std::exp(1 / width), 1, 1,
      std::exp(kExcessAtOne),   2 * width / reach * std::exp(in_tail(reach))};
  const auto exponential = [&] { return -std::log(1 - uniform(bits)); };
  const double at_mode = std::lgamma(mode + 1);
  Normal normal;
  while (true) {
    const Index part = weighted_index(bits, areas);
    const double margin = exponential();
    auto offset = static_cast<double>(part - kMode);
    double log_bound = part == kPlusOne ? kExcessAtOne : 0;
    if (part == kBelow) {
      const double size = std::abs(normal(bits));
      offset = std::floor(-size * std::sqrt(mode) - 1);
      log_bound = -size * size / 2;
    } else if (part == kAbove) {
      const double place = 1 + std::abs(normal(bits)) * std::sqrt(width / 2);
      offset = std::ceil(place);
      log_bound = place * (2 - place) / width;
    } else if (part == kTail) {
      const double place = reach + exponential() * 2 * width / reach;
      offset = std::ceil(place);
      log_bound = in_tail(place);
    }
    if (offset < -mode || (part == kAbove && offset > reach)) continue;
    const double log_mass = offset * std::log(mean) + at_mode - std::lgamma(mode + offset + 1);
    if (log_bound - margin <= log_mass) return static_cast<Index>(mode + offset);
  }
}

// For a small mean, it counts the uniform factors that keep their product above exp(-mean).
template <typename Engine>
Index poisson(Engine& bits, double mean) {
  if (mean >= kLargeMean) return poisson_of_large_mean(bits, mean);
  double product = uniform(bits);
  if (product <= 1 - mean) return 0;  // the usual answer for a pixel, which needs no exponential
  Index count = 0;
  for (const double none = std::exp(-mean); product > none; ++count) product *= uniform(bits);
  return count;
}

}  // namespace assay::draws
