#pragma once

#include <Eigen/Core>

#include <functional>
#include <limits>

namespace assay::msrm {

// L-BFGS-B (Byrd, Lu, Nocedal and Zhu 1995), with the projected step of Morales and Nocedal (2011).
// It takes SciPy's steps, since multimodalsrm's results depend on them.
struct BoundedSearch {
  Eigen::VectorXd lower;  // a bound may be infinite
  Eigen::VectorXd upper;
  int history = 10;
  double relative_gain = 0;  // it stops when a step gains less than this
  double projected_gradient = 0;
  Eigen::Index most_steps = std::numeric_limits<Eigen::Index>::max();
  Eigen::Index most_evaluations = std::numeric_limits<Eigen::Index>::max();

  enum class Ending { converged, stuck, cut_short };

  struct Result {
    Eigen::VectorXd point;
    double value;
    Ending ending;
  };

  // Returns the value, and sets the gradient, which is given as zeros.
  using Objective = std::function<double(const Eigen::VectorXd& point, Eigen::VectorXd& gradient)>;

  [[nodiscard]] Result minimize(const Objective& objective, const Eigen::VectorXd& start) const;
};

}  // namespace assay::msrm
