#include "ssb/fit/defocus_plane.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/checks.h"
#include "ssb/fit/depth.h"
#include "ssb/fit/peaks.h"

namespace assay::ssb {
namespace {

constexpr double kPlaneSigmas = 4;
constexpr double kLeastDefocusRms = 0.15;  // over the field, in radians at the aperture's edge
constexpr double kHalfNoise = 2;
constexpr int kNewtonSteps = 8;
constexpr double kLongestNewtonStep = 1;

struct HalfFit {
  double defocus;
  double variance;
  double middle;
};

// Only the defocus moves.
HalfFit fit_half(const PreparedScan& prepared, const Samples& samples, int axis, double side,
                 Absorption absorption, const Estimate& whole) {
  Samples own = samples.emptied();
  std::vector<double> middles;
  for (const Sample& sample : samples.list) {
    if (!sample.around) continue;
    FieldHalf half = take_half(sample, prepared.geometry.scan, axis, side);
    own.list.emplace_back(sample).values =
        std::make_shared<Eigen::VectorXcd>(std::move(half.values));
    middles.push_back(half.middle);
  }
  const auto kernels = prepared.backend.prepare_instrument(own, absorption);
  Model model = whole.model;
  Agreement agreement;
  double curvature = 0;
  double step = 0;
  for (int round = 0; round < kNewtonSteps; ++round) {
    const double slope_before = agreement.gradient[0];
    agreement = kernels->agreement(model);
    const double expected = whole.curvature(0, 0) * agreement.total / whole.agreement.total;
    curvature = round == 0 ? expected
                           : std::max(expected / 2, (slope_before - agreement.gradient[0]) / step);
    step = std::clamp(agreement.gradient[0] / curvature, -kLongestNewtonStep, kLongestNewtonStep);
    model.coefficients[0] += step;
    if (!(std::abs(step) > kLeastDefocusRms / 4)) break;
  }
  double middle = 0;
  for (std::size_t i = 0; i < middles.size(); ++i)
    middle += middles[i] * agreement.by_sample[i] / agreement.total;
  // Half of the field has more edge for its area, and so more of the model's error.
  return {model.coefficients[0], kHalfNoise * whole.noise / curvature, middle};
}

}  // namespace

std::optional<DefocusPlane> find_defocus_plane(const PreparedScan& prepared, const Samples& samples,
                                               Absorption absorption, const Estimate& estimate) {
  if (std::ranges::none_of(samples.list, [](const Sample& sample) { return bool(sample.around); }))
    return std::nullopt;
  Vector2 per_step;
  Vector2 error;
  for (const int axis : {0, 1}) {
    const HalfFit first = fit_half(prepared, samples, axis, -1, absorption, estimate);
    const HalfFit last = fit_half(prepared, samples, axis, 1, absorption, estimate);
    const double separation = last.middle - first.middle;
    per_step[axis] = (last.defocus - first.defocus) / separation;
    error[axis] = std::sqrt(first.variance + last.variance) / separation;
  }
  const Geometry geometry = prepared.geometry.strained(estimate.model);
  const Vector2 sides = point(geometry.scan.rows, geometry.scan.columns);
  const double variance = per_step.cwiseProduct(sides).squaredNorm() / 12;
  if (!(per_step.cwiseQuotient(error).squaredNorm() > 2 * gain_by_chance(2, kPlaneSigmas)) ||
      variance < square(kLeastDefocusRms))
    return std::nullopt;
  // A slope turns from steps to places as a frequency does.
  const Eigen::Matrix2d to_places = geometry.frequency_steps * sides.asDiagonal();
  return DefocusPlane{to_places * per_step, (to_places.cwiseAbs2() * error.cwiseAbs2()).cwiseSqrt(),
                      variance};
}

Model with_plane(Model model, const DefocusPlane& plane, bool spread_is_given) {
  model.defocus_slope = plane.slope;
  if (model.depth != 0) {
    model.depth =
        std::sqrt(std::max(0.0, square(model.depth) - square(depth_like(plane.variance))));
    if (model.depth == 0) return model.thin();
  } else if (!spread_is_given) {
    model.spread = std::max(0.0, model.spread - plane.variance);
  }
  return model;
}

}  // namespace assay::ssb
