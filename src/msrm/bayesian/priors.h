#pragma once

#include "assay/msrm/bayesian.h"
#include "msrm/algebra.h"

namespace assay::msrm::bayesian {

// The negative log density, and its derivative. Both continue smoothly past the bounds.
struct Cost {
  double value = 0;
  double slope = 0;
};
Cost prior_cost(const Prior& prior, double x);

// Of all the parameters, adding to `gradient` if there is one. It takes no notice of bounds, or of
// the anchor's sign.
double prior_cost(const Settings& settings, const Layout& layout, const VectorXd& x,
                  VectorXd* gradient = nullptr);

bool within_support(const Settings& settings, const Layout& layout, const VectorXd& x);

// With one factor the model cannot tell W from -W, so this picks the sign that the anchor allows.
void fix_sign(const Layout& layout, VectorXd& x);

}  // namespace assay::msrm::bayesian
