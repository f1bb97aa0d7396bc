#include "ssb/image/claims.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/fit/checks.h"

namespace assay::ssb {
namespace {

// In radians. Up to the first, simulated crystals keep nine tenths of their phase. Past the second,
// their heavy columns may come out hollow.
constexpr double kQuantitativeStep = 0.85;
constexpr double kFaithfulStep = 0.72;
constexpr double kLeastSharpness = 0.22;
constexpr double kMostClipped = 0.1;

// How far the phase stands out from its surroundings, one period of the aperture's radius away. A
// slower change does no harm, since the probe does not span it.
double steepest_step(const Result& result) {
  constexpr double kShare = 0.9995;
  constexpr double kMostPixels = 1 << 18;
  const Calibration& calibration = result.calibration;
  const Image<float>& phase = result.phase;
  const double period_A =
      1 / Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius();
  const auto reach = [&](double step_A) {
    return std::max(1L, std::lround(period_A * result.upsampling_factor / step_A));
  };
  const Index down = reach(calibration.row_step_A());
  const Index right = reach(calibration.column_step_A());
  const auto stride = static_cast<Index>(
      std::ceil(std::sqrt(static_cast<double>(phase.shape.size()) / kMostPixels)));
  std::vector<double> steps;
  for (Index row = down; row + down < phase.shape.rows; row += stride) {
    for (Index column = right; column + right < phase.shape.columns; column += stride) {
      const float around = phase(row - down, column) + phase(row + down, column) +
                           phase(row, column - right) + phase(row, column + right);
      steps.push_back(std::abs(phase(row, column) - around / 4));
    }
  }
  return steps.empty() ? 0 : quantile(std::move(steps), kShare);
}

// The correlation of the finest detail with the square of the coarse. It is positive where atoms
// are sharp peaks, and negative where they are hollow.
double sharpness(const Result& result) {
  constexpr Index kLongestSide = 512;
  const Calibration& calibration = result.calibration;
  const Image<float>& phase = result.phase;
  const Shape shape{std::min(phase.shape.rows, kLongestSide),
                    std::min(phase.shape.columns, kLongestSide)};
  const Vector2 corner =
      point(phase.shape.rows - shape.rows, phase.shape.columns - shape.columns) / 2;
  Image<std::complex<double>> wave(shape);
  for (Index i = 0; i < shape.size(); ++i)
    wave.values[i] = phase(std::lround(corner[0]) + i / shape.columns,
                           std::lround(corner[1]) + i % shape.columns);
  Fft<double>::plane(shape, shape.columns, FftSign::forward)(wave.values.data());
  const Vector2 field =
      Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius() /
      result.upsampling_factor *
      Vector2(calibration.row_step_A(), calibration.column_step_A())
          .cwiseProduct(point(shape.rows, shape.columns));
  // One transform gives the coarse image as its real part, and the fine one as the other.
  for (Index i = 0; i < shape.size(); ++i) {
    const double q = point(signed_frequency(i / shape.columns, shape.rows),
                           signed_frequency(i % shape.columns, shape.columns))
                         .cwiseQuotient(field)
                         .norm();
    wave.values[i] *=
        std::complex<double>(q > 0.2 && q < 0.75 ? 1 : 0, q >= 0.85 && q < 1.5 ? 1 : 0);
  }
  Fft<double>::plane(shape, shape.columns, FftSign::backward)(wave.values.data());
  const Eigen::Map<const Eigen::ArrayXcd> both(wave.values.data(), shape.size());
  const Eigen::ArrayXd coarse = both.real().square() - both.real().square().mean();
  return (coarse * both.imag()).sum() /
         std::sqrt(coarse.square().sum() * both.imag().square().sum() + 1e-300);
}

}  // namespace

void withdraw_unfounded_claims(Result& result) {
  const Fit& fit = result.fit;
  const Method method = result.image_options.method;
  const bool in_radians =
      (method == Method::phase || method == Method::complex) && !result.image_options.damping;
  const double step = in_radians && fit.trusted_order > 0 ? steepest_step(result) : 0;
  const bool poor = fit.explained.value_or(1) < kLeastExplained;
  const bool misleading = (poor && fit.depth_spread_nm > 0) ||
                          (step > kFaithfulStep && sharpness(result) < kLeastSharpness);
  if (fit.trusted_order == 0 || poor || misleading || step > kQuantitativeStep ||
      result.calibration.clipped_share > kMostClipped)
    result.quantitative_band_inv_A.reset();
  if (misleading) {
    result.rings.resolution_A.reset();
    result.warnings.emplace_back(
        "The specimen is too thick, or scatters too strongly, for any direct image: the phase is "
        "too small, and heavy columns may look hollow or dark.");
  }
}

}  // namespace assay::ssb
