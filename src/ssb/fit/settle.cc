#include "ssb/fit/settle.h"

#include "ssb/fit/depth.h"
#include "ssb/fit/refine.h"

namespace assay::ssb {
namespace {

constexpr double kLargestHalfDifference = 0.5;  // radians rms

// The attempt made thin, unless its depth matters.
std::optional<Attempt> without_idle_depth(const Refiner& on_all, const Constraints& constraints,
                                          Attempt attempt) {
  const int order = constraints.top_order();
  const Solution thin = on_all.refine(attempt.full.thin(), order);
  if (attempt.has_signal() && depth_is_real(on_all.refine(attempt.full, order), thin,
                                            attempt.noise_floor, constraints.units())) {
    return std::nullopt;
  }
  attempt.full = thin.model;
  attempt.first_order = attempt.first_order.thin();
  return attempt;
}

// Sets the model and its orders, and `explained` if the higher orders were tried.
Settled choose_order(const Backend& backend, const Refiner& on_all, const Constraints& constraints,
                     const Attempt& attempt) {
  const int top_order = constraints.top_order();
  const Solution first_order = on_all.refine(attempt.first_order, 1, Refiner::kFine);
  Settled settled;
  settled.model = first_order.model;
  settled.trusted_order = 1;
  if (top_order == 1) return settled;

  Solution full = on_all.refine(attempt.full, top_order, Refiner::kFine);
  settled.explained =
      explained_share(attempt.samples, on_all.kernels().agreement(full.model), attempt.noise_floor);
  if (settled.explains_too_little()) return settled;

  const Refiner on_even(backend, alternate(attempt.samples, 0), constraints);
  const Refiner on_odd(backend, alternate(attempt.samples, 1), constraints);
  int order = top_order;
  for (; order > 1; --order) {
    if (order < top_order)
      full = on_all.refine(on_all.climb(first_order, order).model, order, Refiner::kFine);
    const double difference = wavefront_rms(on_even.refine(full.model, order).model.coefficients -
                                            on_odd.refine(full.model, order).model.coefficients);
    if (difference <= kLargestHalfDifference) break;
  }
  settled.trusted_order = order;
  settled.halves_disagree = order < top_order;

  // Terms that cannot be told from zero would only add their noise.
  const Index added = FreeNumbers(constraints, full.model, order).count() -
                      FreeNumbers(constraints, full.model, 1).count();
  if (order > 1 &&
      gain_is_significant(full.agreement - first_order.agreement, added, attempt.noise_floor)) {
    settled.model = full.model;
    settled.fitted_order = order;
  }
  return settled;
}

}  // namespace

Settled settle(const Backend& backend, const Constraints& constraints, const Attempt& attempt) {
  const Refiner on_all(backend, attempt.samples, constraints);
  const std::optional<Attempt> thin =
      constraints.options().tilt ? without_idle_depth(on_all, constraints, attempt) : std::nullopt;
  const Attempt& start = thin ? *thin : attempt;

  Settled settled;
  if (!constraints.searching()) {
    settled.model = constraints.given();
    settled.trusted_order = start.has_signal() ? 1 : 0;
  } else if (start.has_signal()) {
    settled = choose_order(backend, on_all, constraints, start);
  } else {
    settled.model = on_all.refine(start.first_order, 1).model;
  }
  settled.unchecked = start.full;
  settled.signal = start.signal;
  settled.depth_dropped = thin.has_value();

  const Agreement agreement = on_all.kernels().agreement(settled.model);
  settled.agreement = share_of_power(start.samples, agreement.total);
  if (!settled.explained)
    settled.explained = explained_share(start.samples, agreement, start.noise_floor);
  return settled;
}

}  // namespace assay::ssb
