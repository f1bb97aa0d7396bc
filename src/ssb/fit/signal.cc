#include "ssb/fit/signal.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/numbers.h"
#include "ssb/fit/aliases.h"

#include "ssb/fit/grid_search.h"
#include "ssb/fit/refine.h"

namespace assay::ssb {
namespace {

constexpr std::size_t kGridSamples = 48;
constexpr Index kFaintSamples = 800;
constexpr Index kLowBandSamples = 3000;
constexpr Index kLowBandValues = Index{1} << 24;  // bounds their memory on a large disk

// Each search after the first uses lower frequencies, and so reaches larger aberrations.
constexpr int kBands = 5;
constexpr double kBandRatio = 0.55;
constexpr std::size_t kFewestInBand = 3;

constexpr std::size_t kRefinedCells = 4;
constexpr double kHopelessShare = 0.5;  // of the best first-order agreement

struct SearchPlan {
  double noise_floor;
  std::size_t grid_samples;
  int order;
};

bool same_peak(const Solution& a, const Solution& b) {
  return a.model.transposed == b.model.transposed &&
         std::abs(std::remainder(a.model.rotation - b.model.rotation, kPi)) < kDegree &&
         std::abs(a.agreement - b.agreement) < 1e-3 * a.agreement;
}

// The first samples below `limit`. Noise does not get to set the grid's pitch.
Samples band_below(double limit, const Samples& samples, const SearchPlan& plan) {
  Samples chosen{samples.pixels, {}};
  Samples clear;
  for (const Sample& sample : samples.list) {
    if (chosen.list.size() == plan.grid_samples || sample.frequency.norm() >= limit) continue;
    chosen.list.push_back(sample);
    if (stands_clear(sample, plan.noise_floor)) clear.list.push_back(sample);
  }
  if (plan.grid_samples <= kGridSamples && clear.list.size() >= 2 * kFewestInBand) {
    const double reach = reach_of(clear);
    std::erase_if(chosen.list,
                  [&](const Sample& sample) { return sample.frequency.norm() > reach; });
  }
  return chosen;
}

bool explains(const PreparedScan& prepared, const Model& model, Samples samples,
              double noise_floor) {
  unfold_aliases(prepared.backend, prepared.geometry, model, noise_floor, samples);
  const Agreement agreement = prepared.backend.prepare(samples)->agreement(model);
  return explained_share(samples, agreement, noise_floor) >= kLeastExplained;
}

// The highest peak that the grids lead to, and the first-order fit from which it was climbed.
struct Summit {
  Model first_order;
  Solution full;
  std::vector<Model> others = {};
};

Summit search_bands(const PreparedScan& prepared, const Constraints& constraints,
                    const Samples& training, const SearchPlan& plan) {
  const Refiner on_training(prepared.backend, training, constraints);
  Summit best{constraints.given(), {constraints.given(), 0}};
  double best_first_order = 0;
  std::vector<Solution> climbed;
  std::vector<Model> others;
  double limit = INFINITY;
  for (int level = 0; level < kBands; ++level) {
    const Samples band = band_below(limit, training, plan);
    if (band.list.size() < (level == 0 ? 1 : kFewestInBand)) break;
    limit = kBandRatio * reach_of(band);
    const Refiner on_band(prepared.backend, band, constraints);
    const std::vector<Model> cells =
        search_grid(prepared.context, prepared.backend, band, constraints);
    const std::size_t refined = std::min(kRefinedCells, cells.size());
    if (level == 0) others.assign(cells.begin() + static_cast<Index>(refined), cells.end());
    for (const Model& cell : std::span(cells).first(refined)) {
      const Solution first_order =
          on_training.refine(level == 0 ? cell : on_band.refine(cell, 1).model, 1);
      others.push_back(first_order.model);
      best_first_order = std::max(best_first_order, first_order.agreement);
      const auto same = [&](const Solution& other) { return same_peak(first_order, other); };
      if (first_order.agreement < kHopelessShare * best_first_order ||
          std::ranges::any_of(climbed, same) ||
          (best.full.agreement > 0 && !constraints.admits(first_order.model.coefficients[0])))
        continue;
      climbed.push_back(first_order);
      const Solution full = on_training.climb(first_order, plan.order);
      if (full.agreement > best.full.agreement) best = {first_order.model, full};
    }
    if (explains(prepared, best.full.model, training, plan.noise_floor)) break;
  }
  best.others = std::move(others);
  return best;
}

// If so, a fit gains much from more frequencies.
bool is_faint_and_diffuse(const Backend& backend, const Attempt& attempt) {
  constexpr double kFaint = 60;  // a sample's agreement over the noise
  const auto& [samples, noise] = attempt.drawn;
  const Agreement agreement = backend.prepare(samples)->agreement(attempt.full);
  return std::ssize(samples.list) == kRefinementSamples &&
         agreement.total < kFaint * noise.smooth * kRefinementSamples &&
         !is_crystalline(samples, agreement, noise);
}

Attempt search_samples(const PreparedScan& prepared, const Constraints& constraints,
                       const Drawn& drawn, std::size_t grid_samples, int order) {
  if (!constraints.searching()) {
    const Model& given = constraints.given();
    return {drawn, given, given, signal_score(prepared, drawn.samples, given)};
  }
  const Summit best = search_bands(prepared, constraints, alternate(drawn.samples, 0),
                                   {drawn.noise.floor, grid_samples, order});
  const Samples held_out = alternate(drawn.samples, 1);
  return {drawn, best.first_order, best.full.model,
          std::max(signal_score(prepared, held_out, best.first_order),
                   signal_score(prepared, held_out, best.full.model)),
          best.others};
}

}  // namespace

Attempt search_strongest(const PreparedScan& prepared, const Constraints& constraints,
                         const Drawn& strongest) {
  return search_samples(prepared, constraints, strongest, kGridSamples, constraints.top_order());
}

Drawn draw_low_band(const PreparedScan& prepared, const FrequencyRanking& ranking) {
  return ranking.low_band(
      std::min(kLowBandSamples, kLowBandValues / std::ssize(prepared.geometry.pixels.positions)));
}

Attempt find_signal(const PreparedScan& prepared, const Constraints& constraints,
                    const FrequencyRanking& ranking, const Drawn& strongest) {
  Attempt first = search_strongest(prepared, constraints, strongest);
  if (first.has_signal()) {
    const Index count =
        std::min(kFaintSamples, kLowBandValues / std::ssize(prepared.geometry.pixels.positions));
    if (constraints.searching() && count > kRefinementSamples &&
        is_faint_and_diffuse(prepared.backend, first))
      first.drawn = ranking.strongest(count);
    return first;
  }
  // A weak glass has no strong frequencies, so ranking has picked noise.
  Attempt second =
      search_samples(prepared, constraints, draw_low_band(prepared, ranking), kLowBandSamples, 1);
  return second.signal > first.signal ? second : first;
}

Attempt place_aliases(const PreparedScan& prepared, const Constraints& constraints,
                      Attempt attempt) {
  Samples& samples = attempt.drawn.samples;
  const auto unfold = [&] {
    return unfold_aliases(prepared.backend, prepared.geometry, attempt.full,
                          attempt.drawn.noise.floor, samples);
  };
  if (attempt.has_signal() && unfold() && constraints.searching()) {
    // The frequencies gained sharpen the optics, which can then place more of them.
    const Refiner on_all(prepared.backend, samples, constraints);
    attempt.full = on_all.refine(attempt.full, constraints.top_order()).model;
    unfold();
  }
  return attempt;
}

}  // namespace assay::ssb
