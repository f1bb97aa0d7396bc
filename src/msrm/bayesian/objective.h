#pragma once

#include <vector>

#include "msrm/bayesian/path.h"

namespace assay::msrm::bayesian {

struct Evaluation {
  double value = INFINITY;
  double negative_log_likelihood = INFINITY;
  VectorXd gradient = {};
  Index fallbacks = 0;
  // What a preconditioner needs: each panel's information were the path known, priors included,
  // and the number of nodes that the data has fixed.
  Matrices information = {};
  double determined = 0;
};

// Whether the variances are positive and the kernels valid.
bool is_model(const Design& design, const VectorXd& x);

// The negative log posterior, without regard to the priors' bounds. It keeps its storage, and the
// paths at the last point, between calls.
class Objective {
 public:
  explicit Objective(const Design& design) : paths(design.runs.size()), design_(&design) {}

  // Both are infinite where `x` is no model, or is beyond float64.
  Evaluation value(const VectorXd& x, Context& context);
  Evaluation value_gradient(const VectorXd& x, Context& context, Form form = Form::banded);

  std::vector<Path> paths;

 private:
  Evaluation evaluate(const VectorXd& x, Context& context, Form form, bool gradient);

  const Design* design_;
};

}  // namespace assay::msrm::bayesian
