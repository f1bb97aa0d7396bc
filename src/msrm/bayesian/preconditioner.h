#pragma once

#include "msrm/bayesian/objective.h"

namespace assay::msrm::bayesian {

// An approximate inverse Hessian, for coordinates in which the noise is logarithmic.
//
// Were the path known, each feature would be a small regression, and that gives EM's step. But
// with many features EM crawls along the directions in which the loadings and offsets trade against
// the path, since only the priors resist there. Those get their own, longer, step.
class Preconditioner {
 public:
  Preconditioner(const Design& design, const VectorXd& x, const Evaluation& at,
                 const VectorXd& timing_curvature, bool trades);

  [[nodiscard]] VectorXd operator()(const VectorXd& gradient, Context& context) const;

 private:
  const Design& design_;
  Matrices inverses_;  // by panel
  VectorXd diagonal_;  // from the noise on
  // In the loadings' principal axes, and empty without the trades.
  MatrixXd loadings_;
  MatrixXd axes_;
  MatrixXd stretch_curvature_;
  MatrixXd shifts_;  // feature by factor
  MatrixXd shift_inverse_;
};

// Of the noise prior, in the logarithm and roughly.
double noise_prior_precision(const Prior& prior);

}  // namespace assay::msrm::bayesian
