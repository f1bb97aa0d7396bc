#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <utility>

#include "assay/core/image.h"

// Random numbers that depend on their seed alone. The standard fixes its engines' bits, but each
// library has distributions of its own.
namespace assay::draws {

// From `low` up to but not including `high`.
template <typename Real = double, typename Engine>
Real uniform(Engine& bits, Real low = 0, Real high = 1) {
  constexpr Real kRange = 2 * static_cast<Real>(std::uint64_t{1} << (Engine::word_size - 1));
  Real share = static_cast<Real>(bits()) / kRange;
  if constexpr (std::numeric_limits<Real>::digits > Engine::word_size)
    share = (share + static_cast<Real>(bits())) / kRange;
  share = std::min(share, 1 - std::numeric_limits<Real>::epsilon() / 2);
  return share * (high - low) + low;
}

template <typename Engine>
Index integer(Engine& bits, Index low, Index end) {
  return low + static_cast<Index>(bits() % static_cast<std::uint64_t>(end - low));
}

template <typename Engine>
Index weighted_index(Engine& bits, std::span<const double> weights) {
  if (weights.size() < 2) return 0;
  double total = 0;
  for (const double weight : weights) total += weight;
  double left = uniform(bits, 0.0, total);
  Index index = 0;
  while (index + 1 < std::ssize(weights) && (left -= weights[index]) > 0) ++index;
  return index;
}

// By Marsaglia's polar method, which gives two at a time.
template <typename Real = double>
class Normal {
 public:
  explicit Normal(Real mean = 0, Real deviation = 1) : mean_(mean), deviation_(deviation) {}

  template <typename Engine>
  Real operator()(Engine& bits) {
    if (std::exchange(has_spare_, false)) return spare_ * deviation_ + mean_;
    while (true) {
      const Real x = uniform<Real>(bits, -1, 1);
      const Real y = uniform<Real>(bits, -1, 1);
      const Real square = x * x + y * y;
      if (square > 1 || square == 0) continue;
      const Real gain = std::sqrt(-2 * std::log(square) / square);
      spare_ = x * gain;
      has_spare_ = true;
      return y * gain * deviation_ + mean_;
    }
  }

 private:
  Real mean_;
  Real deviation_;
  Real spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace assay::draws
