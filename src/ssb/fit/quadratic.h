#pragma once

#include <vector>

#include "ssb/fit/curvature.h"
#include "ssb/fit/free_numbers.h"

namespace assay::ssb {

// The agreement near a model, to second order. It tells what any other choice of terms would gain
// or lose, without fitting them.
class Quadratic {
 public:
  // Every scope that it is asked about must lie within `widest`.
  Quadratic(const Constraints& constraints, const Model& model, const Scope& widest,
            const Gradient& gradient, const Curvature& curvature);

  // The best model whose terms outside `scope` are zero, and what it gains.
  struct Peak {
    Model model;
    double gain;
  };
  [[nodiscard]] Peak peak(const Scope& scope) const;

  // Of the parameters, for a noise of 1, if the terms in `scope` are fitted.
  [[nodiscard]] Curvature covariance(const Scope& scope) const;

  // How many free numbers a group has.
  [[nodiscard]] Index count(Group group) const;

 private:
  [[nodiscard]] std::vector<Index> numbers_in(const Scope& scope) const;

  FreeNumbers free_;
  std::vector<Group> groups_;
  Eigen::VectorXd slope_;
  Eigen::MatrixXd hessian_;
};

}  // namespace assay::ssb
