#include "ssb/fit/depth.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ssb/fit/checks.h"

namespace assay::ssb {
namespace {

constexpr double kTiltPitch_mrad = 10;
constexpr Index kTiltPitches = 2;
constexpr double kLargestTilt_mrad = 100;
constexpr Index kTiltGridSamples = 24;
constexpr double kWorthAGrid = 0.05;  // of the agreement, left unexplained
constexpr double kDepthSigmas = 4;
constexpr double kThickRemainder = 0.06;
constexpr double kAlikeSigmas = 3;

// The best first-order fit with a depth and a tilt, by the search's kernels.
Model search_depth(const Backend& backend, const Constraints& constraints, const Samples& samples,
                   const Model& thin) {
  const Units& units = constraints.units();
  const Refiner few(backend, strained(leading(samples, kTiltGridSamples), thin), constraints);
  Solution best{thin};
  for (const double depth_nm : {4, 12, 30}) {
    std::vector<Model> cells;
    for (Index row = -kTiltPitches; row <= kTiltPitches; ++row) {
      for (Index column = -kTiltPitches; column <= kTiltPitches; ++column) {
        Model& cell = cells.emplace_back(thin);
        cell.depth = depth_nm * units.radians_per_nm(1);
        cell.tilt = point(row, column) * kTiltPitch_mrad / units.semiangle_mrad();
      }
    }
    const std::vector<Agreement> scores = few.kernels().agreements(cells);
    Model start = cells[std::ranges::max_element(scores, {}, &Agreement::total) - scores.begin()];
    const Solution refined = few.refine(start, 1);
    if (refined.agreement > best.agreement) best = refined;
  }
  Model found = thin;
  found.coefficients.head<3>() = best.model.coefficients.head<3>();
  found.rotation = best.model.rotation;
  found.depth = best.model.depth;
  found.tilt = best.model.tilt;
  return found;
}

int highest_order(const Scope& scope) {
  int order = kHighestOrder;
  while (!scope.has(group_of_order(order))) --order;
  return order;
}

}  // namespace

double depth_like(double spread) { return std::sqrt(12 * spread); }

DepthChoice choose_depth(const Backend& backend, const Constraints& constraints,
                         const TermChooser& chooser, Estimate thin, int top_order) {
  const std::optional<bool> asked = constraints.options().tilt;
  const bool spread = thin.scope.has(Group::spread) && !constraints.is_given(kSpread);
  if (!asked.value_or(spread || thin.remainder > kWorthAGrid)) return {std::move(thin)};

  const Scope scope = thin.scope.with(Group::depth).without(Group::spread);
  Model start = thin.model;
  start.spread = constraints.given().spread;
  std::optional<Estimate> thick;
  const auto consider = [&](const Model& model) {
    Estimate found = chooser.fit(model, scope);
    const bool sane =
        found.model.tilt.norm() * constraints.units().semiangle_mrad() <= kLargestTilt_mrad;
    if (sane && (!thick || found.agreement.total > thick->agreement.total))
      thick = std::move(found);
  };
  if (spread) {
    Model upright = start;
    upright.depth = depth_like(thin.model.spread);
    consider(upright);
  }
  if (asked || std::min(thin.remainder, thick ? thick->remainder : INFINITY) > kWorthAGrid)
    consider(search_depth(backend, constraints, chooser.samples(), start));
  if (!thick) return {std::move(thin), true};

  const double gain = (thick->agreement.total - thin.agreement.total) /
                      std::min(thick->symmetric_noise, thin.symmetric_noise);
  const double by_chance = gain_by_chance(3, kDepthSigmas);
  // Where the two fit alike, a specimen that leaves this much unexplained is not thin.
  const bool scatters = spread && thin.remainder_in_peaks > kThickRemainder && gain > -by_chance;
  // With the thin model's false terms gone, the depth may yet pay.
  if (gain > by_chance || scatters || highest_order(thin.scope) > 1) {
    Estimate chosen = chooser.choose(thick->model, highest_order(thin.scope), top_order);
    if (gain > by_chance || scatters || lead_of(chosen, thin) > by_chance)
      return {std::move(chosen), true};
  }
  return {std::move(thin), true, spread && -gain < gain_by_chance(1, kAlikeSigmas)};
}

}  // namespace assay::ssb
