#pragma once

#include <vector>

#include "ssb/fit/constraints.h"

namespace assay::ssb {

// The numbers that a fit from `start` through `order` moves, as one vector.
class FreeNumbers {
 public:
  FreeNumbers(const Constraints& constraints, const Model& start, int order);

  // As they stand in `start`.
  [[nodiscard]] const Eigen::VectorXd& origin() const { return origin_; }
  [[nodiscard]] Index count() const { return origin_.size(); }

  // The model's other values are the given ones, or zero.
  struct Point {
    Model model;
    Eigen::Matrix<double, kParameters, Eigen::Dynamic> jacobian;
  };
  [[nodiscard]] Point at(const Eigen::VectorXd& numbers) const;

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
