#pragma once

#include <map>
#include <string>

#include "ssb/fit/settle.h"

namespace assay::ssb {

// How far a fit can be believed, under the names of Fit.
struct Uncertainty {
  std::map<std::string, double> errors;
  std::map<std::string, double> upper_bounds;
  int trusted_order = 1;
};

// Of a fit that searched, and found a signal.
Uncertainty measure_uncertainty(const Constraints& constraints, const DepthChoice& choice);

// The model's scale, had that been fitted, and its standard error.
std::array<double, 2> measure_scale(const Constraints& constraints, const Estimate& estimate);

}  // namespace assay::ssb
