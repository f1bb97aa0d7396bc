#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory.h"
#include "core/numbers.h"
#include "ssb/cpu/lanes.h"
#include "stem/optics/blur.h"

namespace assay::ssb::cpu {

// Complex values over the pixels or over a canvas.
struct Plane {
  float* real;
  float* imag;
};

// Planes of `size` values, each with room for a blur to read zeros on either side.
class Planes {
 public:
  Planes() = default;
  Planes(Index count, Index size, Index stride)
      : count_(count),
        margin_(round_up(stem::kBlurReach * stride, kMaxLanes)),
        pitch_(size + margin_),
        values_(2 * count * pitch_ + margin_, 0) {}

  [[nodiscard]] Index count() const { return count_; }
  Plane operator[](Index i) {
    float* real = &values_[margin_ + 2 * i * pitch_];
    return {real, real + pitch_};
  }

 private:
  Index count_ = 0;
  Index margin_ = 0;
  Index pitch_ = 0;
  Buffer<float> values_;
};

// Those that count in single precision.
struct Taps {
  explicit Taps(const stem::Blur::Taps& all) {
    std::ranges::copy(all, weights.begin());
    while (reach > 0 && std::abs(all.at(reach)) < 2e-7) --reach;
  }

  std::array<float, stem::kBlurReach + 1> weights{};
  Index reach = stem::kBlurReach;
};

}  // namespace assay::ssb::cpu
