#pragma once

#include <utility>

#include "assay/msrm/bayesian.h"
#include "core/context.h"
#include "msrm/algebra.h"

namespace assay::msrm::reference {

// The negative log likelihood and its gradient, from the covariance of every pair of values.
std::pair<double, VectorXd> dense_likelihood(const bayesian::Problem& problem, const VectorXd& x,
                                             Context& context);

}  // namespace assay::msrm::reference
