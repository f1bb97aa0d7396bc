#include "ssb/fit/settle.h"

#include "ssb/fit/aliases.h"
#include "ssb/fit/peaks.h"

namespace assay::ssb {
namespace {

// Higher orders that gain this share of the agreement are too large to be found from zero.
constexpr double kLargeOrderGain = 0.08;
constexpr double kOrderGainSigmas = 4;
constexpr Index kHigherNumbers = kCoefficients - 3;

bool starts_with_all_orders(const Backend& backend, const Attempt& attempt) {
  const auto both = backend.prepare(attempt.drawn.samples)
                        ->agreements(std::array{attempt.full, attempt.first_order});
  return both[0].total - both[1].total >
         std::max(kLargeOrderGain * both[0].total,
                  attempt.drawn.noise.smooth * gain_by_chance(kHigherNumbers, kOrderGainSigmas));
}

bool has_higher_orders(const Scope& scope) {
  return std::ranges::any_of(std::array{2, 3, 4, 5},
                             [&](int order) { return scope.has(group_of_order(order)); });
}

Settled fit_peak(const PreparedScan& prepared, const Constraints& constraints,
                 const Attempt& attempt, int top_order) {
  const Backend& backend = prepared.backend;
  const bool all_orders = top_order > 1 && starts_with_all_orders(backend, attempt);
  const Model& start = all_orders ? attempt.full : attempt.first_order;
  const TermChooser chooser(prepared, constraints, attempt.drawn, start);
  DepthChoice choice =
      choose_depth(backend, constraints, chooser,
                   chooser.choose(start, all_orders ? top_order : 1, top_order), top_order);
  Settled settled = score_model(backend, attempt.drawn, choice.estimate.model, attempt.signal,
                                chooser.absorption());
  settled.choice = std::move(choice);
  return settled;
}

}  // namespace

Settled score_model(const Backend& backend, const Drawn& drawn, const Model& model, double signal,
                    Absorption absorption) {
  const auto& [samples, noise] = drawn;
  const Agreement agreement = backend.prepare_instrument(samples, absorption)->agreement(model);
  return {model,
          {signal, share_of_power(samples, agreement.total),
           explained_share(samples, agreement, noise.floor)},
          samples,
          absorption,
          agreement.total};
}

Settled settle(const PreparedScan& prepared, const Constraints& constraints, Attempt attempt,
               int top_order) {
  const Backend& backend = prepared.backend;
  attempt = place_aliases(prepared, constraints, std::move(attempt));
  if (!constraints.searching())
    return score_model(backend, attempt.drawn, constraints.given(), attempt.signal,
                       attempt.has_signal() ? Absorption::fitted : Absorption::ignored);
  if (!attempt.has_signal()) {
    const Model guess =
        Refiner(backend, attempt.drawn.samples, constraints).refine(attempt.first_order, 1).model;
    return score_model(backend, attempt.drawn, guess, attempt.signal, Absorption::ignored);
  }
  auto& [samples, noise] = attempt.drawn;
  if (is_crystalline(samples, backend.prepare(samples)->agreement(attempt.full), noise))
    relocate_peaks(backend, prepared.geometry, attempt.full, noise.smooth, samples);
  Settled settled = fit_peak(prepared, constraints, attempt, top_order);
  // A depth or a scale changes which alias explains a sample.
  if (settled.score.explained < 0.95 &&
      unfold_aliases(backend, prepared.geometry, settled.model, noise.floor, samples))
    settled = fit_peak(prepared, constraints, attempt, top_order);
  // Higher orders mean nothing in a model that is mostly wrong.
  if (settled.score.explains_too_little() && has_higher_orders(settled.choice->estimate.scope))
    settled = fit_peak(prepared, constraints, attempt, 1);
  return settled;
}

}  // namespace assay::ssb
