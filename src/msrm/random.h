#pragma once

#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "msrm/algebra.h"

namespace assay::msrm {

// Draws what NumPy's RandomState draws, so that a seed starts a fit where multimodalsrm starts it.
// The standard library's distributions differ from one library to the next.
class Random {
 public:
  explicit Random(std::uint32_t seed) : bits_(seed) {}

  // One of many independent streams.
  Random(std::uint32_t seed, Index purpose, Index index) {
    std::seed_seq sequence{Index{seed}, purpose, index};
    bits_.seed(sequence);
  }

  // Below 2^31 - 1.
  std::uint32_t seed() {
    constexpr std::uint32_t kMask = 0x7fffffff;
    while (true) {
      if (const std::uint32_t value = bits_() & kMask; value != kMask) return value;
    }
  }

  double uniform() {
    const auto high = static_cast<double>(bits_() >> 5);
    return (high * 0x1p26 + static_cast<double>(bits_() >> 6)) * 0x1p-53;
  }

  double normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double radius = x * x + y * y;
      if (radius >= 1 || radius == 0) continue;
      const double gain = std::sqrt(-2 * std::log(radius) / radius);
      spare_ = gain * x;
      return gain * y;
    }
  }

  // Filled a column at a time.
  MatrixXd normals(Index rows, Index columns = 1) {
    MatrixXd values(rows, columns);
    for (double& value : values.reshaped()) value = normal();
    return values;
  }

  // The Metropolis test. NaN fails it.
  bool accepts(double log_ratio) { return std::log(uniform()) < log_ratio; }

 private:
  std::mt19937 bits_;
  std::optional<double> spare_;
};

}  // namespace assay::msrm
