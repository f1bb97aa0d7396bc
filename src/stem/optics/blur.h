#pragma once

#include <array>

namespace assay::stem {

inline constexpr int kBlurReach = 5;
inline constexpr double kWidestBlur_px = 2.5;

// A Gaussian along one axis of the detector, sampled at its pixels so as to have a given variance.
// Its measurement may pass through a small negative variance, which sharpens.
struct Blur {
  explicit Blur(double variance);

  using Taps = std::array<double, kBlurReach + 1>;  // by distance
  Taps taps{};
  Taps slopes{};  // by the variance; zero past its limits
};

}  // namespace assay::stem
