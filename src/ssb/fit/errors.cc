#include "ssb/fit/errors.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr double kBoundSigmas = 2;
constexpr double kSuspectSigmas = 1.5;
constexpr double kRemainderIfThin = 0.06;
constexpr double kSmallWavefront = 0.45;  // radians rms; Marechal's limit of a good probe

// Channelling draws the signal towards the entrance. It moves C10 by about this share of the depth,
// times the root of the share of the signal that is left unexplained.
constexpr double kChannelling = 0.12;

// How large each term of the instrument may well be, where the data say nothing of it.
constexpr std::array<std::pair<Group, double>, 3> kUsualSizes{
    {{Group::spread, 5}, {Group::scale, 0.015}, {Group::shear, 0.015}}};

// A term of the instrument that was dropped may still be there, and move the others.
Curvature covariance_of(const Constraints& constraints, Estimate estimate, double suspected_scale) {
  Scope scope = estimate.scope;
  for (const Parameter& row : parameters()) {
    for (const auto& [group, size] : kUsualSizes) {
      if (group != row.group || estimate.scope.has(group)) continue;
      scope = scope.with(group);
      estimate.curvature(row.index, row.index) +=
          estimate.noise / (square(size) + (group == Group::scale ? square(suspected_scale) : 0));
    }
  }
  const Eigen::MatrixXd inverse = estimate.quadratic(constraints).covariance(scope);
  const std::vector<Index> round{0,    kTerms[4].index, kTerms[10].index, kDepth, kSpread,
                                 kRim, kScale};
  const Eigen::MatrixXd pulled = inverse(Eigen::indexing::all, round);
  const Eigen::MatrixXd through = pulled * Eigen::MatrixXd(estimate.curvature(round, round));
  Curvature covariance =
      estimate.noise * inverse +
      (estimate.symmetric_noise - estimate.noise) * Eigen::MatrixXd(through * pulled.transpose());
  const double depth = std::hypot(estimate.model.depth, depth_like(estimate.model.spread));
  const double unexplained = estimate.remainder_in_peaks;
  covariance(0, 0) += square(kChannelling * depth) * unexplained / (1 + unexplained);
  covariance(kDepth, kDepth) +=
      square(0.5 * estimate.model.depth) * unexplained / (1 + unexplained);
  return covariance;
}

// Half of the interval that `error` spans in the model's units.
double convert_error(const Parameter& row, double value, double error, const Units& units) {
  return (row.to_optics(value + error, units) - row.to_optics(value - error, units)) / 2;
}

void add_errors(const Constraints& constraints, const Estimate& estimate, Uncertainty& found) {
  const double suspected = found.suspected_scale ? (*found.suspected_scale)[0] : 0;
  const Curvature covariance = covariance_of(constraints, estimate, suspected);
  const Values values = values_of(estimate.model);
  // A wrong scale is taken for the step's. Were it the semiangle's, every length would change.
  const double scale_doubt =
      std::sqrt(square(estimate.model.scale + suspected) + covariance(kScale, kScale)) / 2;
  for (const Parameter& row : parameters()) {
    if (row.names[0].empty() || constraints.holds(row, estimate.scope)) continue;
    const auto add = [&](int part, double error) {
      if (!constraints.is_given(row.index + part) && std::isfinite(error))
        found.errors.emplace(row.names.at(part), error);
    };
    const Vector2 pair = pair_of(row, values);
    const auto along = [&](const Vector2& direction) {
      if (row.symmetry == 0) return std::sqrt(covariance(row.index, row.index));
      const Vector2 unit = direction.normalized();
      return std::sqrt(
          std::abs(unit.dot(covariance.block<2, 2>(row.index, row.index).lazyProduct(unit))));
    };
    const double powers = row.unit == Unit::nm ? row.order + 1 : row.unit == Unit::mrad ? 1 : 0;
    const double of_scale = powers * scale_doubt * row.to_optics(pair.norm(), constraints.units());
    add(0, std::hypot(convert_error(row, pair.norm(), along(pair), constraints.units()), of_scale));
    if (row.symmetry > 0)
      add(1, std::min(kPi, along({-pair[1], pair[0]}) / pair.norm()) / row.symmetry / kDegree);
  }
}

// The rms wavefront that a covariance of the coefficients stands for.
double wavefront_scatter(const Curvature& covariance) {
  const Eigen::MatrixXd gram = wavefront_gram();
  return std::sqrt(std::max(
      0.0, gram.cwiseProduct(covariance.topLeftCorner<kCoefficients, kCoefficients>()).sum()));
}

// Frees one dropped group, and returns the most that it could change the wavefront.
double add_bounds(const Constraints& constraints, const Estimate& estimate, Group group,
                  Uncertainty& found) {
  const Quadratic quadratic = estimate.quadratic(constraints);
  const Scope scope = estimate.scope.with(group);
  const Model freed = quadratic.peak(scope).model;
  const Curvature covariance = estimate.noise * quadratic.covariance(scope);
  const Values values = values_of(freed);
  for (const Parameter& row : parameters()) {
    if (row.group != group || constraints.is_given(row.index)) continue;
    const double size =
        row.squared ? std::max(0.0, values[row.index]) : pair_of(row, values).norm();
    const double error = std::sqrt(covariance.diagonal().segment(row.index, row.size()).sum());
    const double bound = row.to_optics(size + kBoundSigmas * error, constraints.units());
    if (std::isfinite(bound)) found.upper_bounds.emplace(row.names[0], bound);
  }
  return std::hypot(wavefront_rms(freed.coefficients - estimate.model.coefficients),
                    kBoundSigmas * wavefront_scatter(covariance));
}

}  // namespace

Uncertainty measure_uncertainty(const Constraints& constraints, const DepthChoice& choice) {
  const Estimate& estimate = choice.estimate;
  Uncertainty found;
  if (!estimate.scope.has(Group::scale) && estimate.remainder < kRemainderIfThin) {
    const auto [scale, error] = measure_scale(constraints, estimate);
    if (std::abs(scale) > std::max(kLargestScaleExcess, kSuspectSigmas * error))
      found.suspected_scale = {scale, error};
  }
  add_errors(constraints, estimate, found);
  for (int order = 2; order <= kHighestOrder; ++order) {
    const Group group = group_of_order(order);
    if (!estimate.widest.has(group)) break;
    const bool measured = estimate.scope.has(group);
    const bool small =
        !measured && add_bounds(constraints, estimate, group, found) <= kSmallWavefront;
    if (measured || (small && found.trusted_order == order - 1)) found.trusted_order = order;
  }
  for (const Group group : {Group::spread, Group::scale, Group::shear}) {
    if (!estimate.scope.has(group)) add_bounds(constraints, estimate, group, found);
  }
  if (estimate.model.depth != 0 || constraints.options().tilt == false) return found;

  // A shallow depth acts as a focal spread does.
  const auto bound = found.upper_bounds.find("focal_spread_nm");
  if (bound != found.upper_bounds.end())
    found.upper_bounds["depth_spread_nm"] = depth_like(square(bound->second));
  if (choice.spread_may_be_depth) {
    const double spread_nm = constraints.report(estimate.model).focal_spread_nm;
    double& error = found.errors["focal_spread_nm"];
    found.upper_bounds["depth_spread_nm"] = depth_like(square(spread_nm + kBoundSigmas * error));
    error = std::hypot(error, spread_nm / kBoundSigmas);
  }
  return found;
}

std::array<double, 2> measure_scale(const Constraints& constraints, const Estimate& estimate) {
  const Quadratic quadratic = estimate.quadratic(constraints);
  const Scope scope = estimate.scope.with(Group::scale);
  return {quadratic.peak(scope).model.scale,
          std::sqrt(estimate.noise * quadratic.covariance(scope)(kScale, kScale))};
}

}  // namespace assay::ssb
