#include "ssb/fit/refine.h"

#include <algorithm>
#include <utility>

#include "core/numbers.h"
#include "ssb/fit/minimize.h"

namespace assay::ssb {

namespace {

constexpr double kFarthestLeap = 20;

}  // namespace

RimPrior::RimPrior(const Aperture& aperture, double noise)
    : usual(aperture.width / 10), stiffness(noise / square(aperture.width / 8)) {}

Refiner::Refiner(const Backend& backend, Samples samples, const Constraints& constraints,
                 std::optional<Absorption> absorption)
    : samples_(std::move(samples)), constraints_(constraints) {
  if (absorption) {
    kernels_ = backend.prepare_instrument(samples_, *absorption);
  } else {
    kernels_ = backend.prepare(samples_);
  }
}

Solution Refiner::refine(const Model& start, const Plan& plan) const {
  const FreeNumbers free(constraints_, start, plan.scope);
  const Eigen::VectorXd& origin = free.origin();
  const FreeNumbers::Point first = free.at(origin);
  const Agreement initial = kernels_->agreement(first.model);
  Solution best{first.model, initial.total};
  if (origin.size() == 0 || !(initial.total > 0)) return best;

  Curvature curvature = plan.curvature != nullptr
                            ? *plan.curvature
                            : estimate_curvature(samples_, first.model, initial);
  curvature(kRim, kRim) += plan.rim.stiffness;
  const Eigen::MatrixXd whitening = whitening_of(free.reduce(curvature), initial.total);

  // The detector's pixels alias fringes, so a leap along a flat direction can land on a false peak.
  const double farthest =
      kFarthestLeap / reach_of(samples_) + first.model.coefficients.head<3>().norm();
  double highest = 0;
  const auto score = [&](const FreeNumbers::Point& point, const Agreement& agreement) {
    const double gap = point.model.rim - plan.rim.usual;
    const double value = agreement.total - plan.rim.stiffness * square(gap) / 2;
    if (value > highest) {
      highest = value;
      best = {point.model, agreement.total};
    }
    const Gradient gradient = agreement.gradient - plan.rim.stiffness * gap * Gradient::Unit(kRim);
    const Eigen::VectorXd by_parameter = point.jacobian.transpose() * gradient;
    return Evaluation{-value / initial.total,
                      whitening.transpose() * by_parameter / -initial.total};
  };
  minimize(
      [&](const Eigen::VectorXd& step) {
        const auto point = free.at(origin + whitening * step);
        if (!point.model.is_plausible() ||
            (point.model.coefficients - first.model.coefficients).head<3>().norm() > farthest)
          return Evaluation{NAN, step};
        return score(point, kernels_->agreement(point.model));
      },
      score(first, initial), plan.tolerance);
  return best;
}

Solution Refiner::climb(const Solution& first_order, int order) const {
  if (order == 1) return first_order;
  const Solution third = refine(first_order.model, std::min(order, 3));
  return order > 3 ? refine(third.model, order) : third;
}

}  // namespace assay::ssb
