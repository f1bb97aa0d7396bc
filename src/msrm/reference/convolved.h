#pragma once

#include <vector>

#include "assay/msrm/response.h"
#include "msrm/jet.h"

namespace assay::msrm::reference {

// A response as weighted points; or, with none, a Gaussian in closed form.
struct Filter {
  Jet width = 0;
  Jet lag = 0;
  std::vector<Jet> lags = {};
  std::vector<Jet> weights = {};
};

Filter make_filter(Family family, const std::vector<Jet>& parameters, Index quadrature_order);

// The covariance of `a` at a time `gap` after `b`.
Jet convolved_matern(const Filter& a, const Filter& b, double gap, const Jet& length_scale);

}  // namespace assay::msrm::reference
