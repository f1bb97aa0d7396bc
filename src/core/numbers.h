#pragma once

#include <algorithm>
#include <numbers>
#include <vector>

#include "assay/core/image.h"

namespace assay {

inline constexpr double kPi = std::numbers::pi;
inline constexpr double kDegree = kPi / 180;

template <typename T>
constexpr T square(const T& value) {
  return value * value;
}

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

// The remainder in 0..period-1, for negative values too.
constexpr Index wrap(Index value, Index period) {
  const Index remainder = value % period;
  return remainder < 0 ? remainder + period : remainder;
}

// The signed frequency of a DFT index. The Nyquist entry of an even length is negative.
constexpr Index signed_frequency(Index index, Index length) {
  return 2 * index < length ? index : index - length;
}

// `values` must not be empty.
inline double quantile(std::vector<double> values, double fraction) {
  const auto rank = static_cast<Index>(fraction * static_cast<double>(values.size()));
  const auto position = values.begin() + std::min<Index>(rank, std::ssize(values) - 1);
  std::nth_element(values.begin(), position, values.end());
  return *position;
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace assay
