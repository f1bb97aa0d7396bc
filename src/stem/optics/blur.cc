#include "stem/optics/blur.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::stem {

// Tap n is in proportion to t to the power of n squared, and Newton's method finds t.
Blur::Blur(double variance) {
  constexpr double kLeastVariance = -0.5;
  const double wanted = std::clamp(variance, kLeastVariance, square(kWidestBlur_px));
  double ratio = wanted > 0.3 ? std::exp(-0.5 / wanted) : wanted / (2 - 2 * wanted);
  for (int round = 0; round < 8; ++round) {
    taps[0] = 1;
    slopes[0] = 0;
    double sum = 1;
    double sum_slope = 0;
    for (int n = 1; n <= kBlurReach; ++n) {
      const double lower = std::pow(ratio, n * n - 1);
      sum += 2 * (taps[n] = lower * ratio);
      sum_slope += 2 * (slopes[n] = n * n * lower);
    }
    double found = 0;
    double found_slope = 0;
    for (int n = 0; n <= kBlurReach; ++n) {
      taps[n] /= sum;
      slopes[n] = (slopes[n] - taps[n] * sum_slope) / sum;
      found += 2 * n * n * taps[n];
      found_slope += 2 * n * n * slopes[n];
    }
    for (double& slope : slopes) slope *= wanted == variance ? 1 / found_slope : 0;
    ratio += (wanted - found) / found_slope;
  }
}

}  // namespace assay::stem
