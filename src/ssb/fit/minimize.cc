#include "ssb/fit/minimize.h"

#include <utility>

#include "core/bounded_search.h"

namespace assay::ssb {
namespace {

constexpr int kHistory = 12;
constexpr int kMaxEvaluations = 80;

}  // namespace

void minimize(const Objective& objective, const Evaluation& start, double tolerance) {
  const Eigen::Index size = start.gradient.size();
  const auto converged = [&](const Evaluation& at) {
    return !(at.gradient.squaredNorm() / 2 > tolerance);
  };
  if (converged(start)) return;

  // The library's first step has unit length. In these units that is Newton's step.
  const double unit = start.gradient.norm();
  const Eigen::VectorXd unbounded = Eigen::VectorXd::Constant(size, INFINITY);
  BoundedSearch search(Eigen::VectorXd::Zero(size), -unbounded, unbounded, {kHistory});
  double lowest = start.value;
  double last_iterate = start.value;
  for (int evaluations = 0; evaluations < kMaxEvaluations;) {
    const BoundedSearch::Request request = search.next();
    if (request == BoundedSearch::Request::stop) break;
    if (request == BoundedSearch::Request::review) {
      if (std::exchange(last_iterate, lowest) - lowest < tolerance) break;
      continue;
    }
    const Evaluation at = evaluations++ == 0 ? start : objective(unit * search.point);
    if (at.value < lowest) {
      lowest = at.value;
      if (converged(at)) break;
    }
    search.value = at.value / (unit * unit);
    search.gradient = at.gradient / unit;
  }
}

}  // namespace assay::ssb
