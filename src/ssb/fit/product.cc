#include "ssb/fit/product.h"

#include <cmath>

#include "ssb/fit/errors.h"

namespace assay::ssb {
namespace {

// Of the step and the aperture's radius. A fit finds the scale from half a rung away.
constexpr double kLeastProduct = 0.04;
constexpr double kRungRatio = 1.4;
constexpr int kRungs = 14;
constexpr std::size_t kFewestRungSamples = 6;
constexpr double kLargestProductError = 0.05;

Geometry rescaled(Geometry geometry, double ratio) {
  geometry.frequency_steps /= ratio;
  return geometry;
}

}  // namespace

std::optional<Product> find_product(const PreparedScan& prepared) {
  const Units units(prepared.calibration.voltage_kV, prepared.calibration.semiangle_mrad);
  const Constraints constraints({.search = Search::primary}, units, prepared.blur.width);
  const double guess = prepared.calibration.scan_step_A * units.aperture_radius();
  // At a product of 1, every bin lies within the passband.
  const Geometry widest = rescaled(prepared.geometry, 1 / guess);
  const Drawn all = FrequencyRanking(prepared.with(widest)).strongest(kRefinementSamples);

  std::optional<Product> best;
  double highest = 0;
  for (int rung = 0; rung < kRungs; ++rung) {
    const double product = kLeastProduct * std::pow(kRungRatio, rung);
    Drawn drawn{all.samples.emptied(), all.noise};
    for (Sample sample : all.samples.list) {
      sample.frequency /= product;
      if (sample.frequency.norm() < kPassband) drawn.samples.list.push_back(std::move(sample));
    }
    if (drawn.samples.list.size() < kFewestRungSamples) continue;
    const Geometry geometry = rescaled(widest, product);
    const Attempt attempt = search_strongest(prepared.with(geometry), constraints, drawn);
    if (!attempt.has_signal()) continue;
    const Settled settled = settle(prepared.with(geometry), constraints, attempt, kHighestOrder);
    if (!settled.choice || settled.total <= highest) continue;
    highest = settled.total;
    const auto [scale, error] = measure_scale(constraints, settled.choice->estimate);
    best = {product * (1 + scale) / guess, error / (1 + scale)};
    if (settled.score.explains_too_little() || !(best->relative_error <= kLargestProductError))
      best.reset();
  }
  return best;
}

}  // namespace assay::ssb
