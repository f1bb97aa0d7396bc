#include "ssb/fit/quadratic.h"

#include <Eigen/Cholesky>

#include <algorithm>

namespace assay::ssb {

Quadratic::Quadratic(const Constraints& constraints, const Model& model, const Scope& widest,
                     const Gradient& gradient, const Curvature& curvature)
    : free_(constraints, model, widest),
      groups_(free_.groups()),
      slope_(free_.at(free_.origin()).jacobian.transpose() * gradient),
      hessian_(free_.reduce(curvature)) {}

std::vector<Index> Quadratic::numbers_in(const Scope& scope) const {
  std::vector<Index> numbers;
  for (Index i = 0; i < free_.count(); ++i) {
    if (scope.has(groups_[i])) numbers.push_back(i);
  }
  return numbers;
}

Quadratic::Peak Quadratic::peak(const Scope& scope) const {
  const std::vector<Index> moved = numbers_in(scope);
  Eigen::VectorXd step = -free_.origin();
  for (const Index i : moved) step[i] = 0;
  const Eigen::VectorXd pull = slope_ - hessian_ * step;
  const Eigen::VectorXd best =
      Eigen::MatrixXd(hessian_(moved, moved)).llt().solve(Eigen::VectorXd(pull(moved)));
  step(moved) = best;
  return {free_.at(free_.origin() + step).model, step.dot(slope_ - hessian_ * step / 2)};
}

Curvature Quadratic::covariance(const Scope& scope) const {
  const std::vector<Index> moved = numbers_in(scope);
  const Eigen::MatrixXd jacobian = free_.at(free_.origin()).jacobian(Eigen::indexing::all, moved);
  const Eigen::MatrixXd solved =
      Eigen::MatrixXd(hessian_(moved, moved)).llt().solve(Eigen::MatrixXd(jacobian.transpose()));
  return Eigen::MatrixXd(jacobian * solved);
}

Index Quadratic::count(Group group) const { return std::ranges::count(groups_, group); }

}  // namespace assay::ssb
