#pragma once

#include <utility>

#include "assay/msrm/bayesian.h"
#include "core/context.h"
#include "msrm/algebra.h"

namespace assay::msrm::reference {

struct Problem {
  const bayesian::Settings& settings;
  const bayesian::Layout& layout;
  const Data& data;
  std::map<std::string, Interval> domains;
};

// The negative log likelihood and its gradient, from the covariance of every pair of values.
std::pair<double, VectorXd> dense_likelihood(const Problem& problem, const VectorXd& x,
                                             Context& context);

}  // namespace assay::msrm::reference
