#pragma once

#include <vector>

#include "ssb/fit/constraints.h"

namespace assay::ssb {

// The numbers that a fit from `start` within `scope` moves, as one vector.
class FreeNumbers {
 public:
  FreeNumbers(const Constraints& constraints, const Model& start, const Scope& scope);

  // As they stand in `start`.
  [[nodiscard]] const Eigen::VectorXd& origin() const { return origin_; }
  [[nodiscard]] Index count() const { return origin_.size(); }

  // The group of each number.
  [[nodiscard]] std::vector<Group> groups() const;

  // The model's other values are the given ones, or zero. The rim stays as it was.
  struct Point {
    Model model;
    Eigen::MatrixXd jacobian;  // a row for each parameter
  };
  [[nodiscard]] Point at(const Eigen::VectorXd& numbers) const;

  // A Hessian by all the parameters, as one by these numbers at their origin.
  [[nodiscard]] Eigen::MatrixXd reduce(const Eigen::MatrixXd& hessian) const;

 private:
  struct Entry {
    const Parameter* row;
    Hold hold;
  };

  Model held_;
  std::vector<Entry> entries_;
  Eigen::VectorXd origin_;
};

}  // namespace assay::ssb
