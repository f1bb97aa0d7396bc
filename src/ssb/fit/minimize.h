#pragma once

#include <Eigen/Core>

#include <functional>

namespace assay::ssb {

struct Evaluation {
  double value;
  Eigen::VectorXd gradient;
};

using Objective = std::function<Evaluation(const Eigen::VectorXd&)>;

// L-BFGS from the origin, where `objective` is `start`, for a function whose Hessian is roughly the
// identity. It stops when less than `tolerance` is left to gain. The objective keeps its best
// point.
void minimize(const Objective& objective, const Evaluation& start, double tolerance);

}  // namespace assay::ssb
