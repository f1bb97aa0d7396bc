#pragma once

#include <map>
#include <optional>
#include <string>

#include "ssb/fit/settle.h"

namespace assay::ssb {

// How far a fit can be believed, under the names of Fit.
inline constexpr double kLargestScaleExcess = 0.03;

struct Uncertainty {
  std::map<std::string, double> errors;
  std::map<std::string, double> upper_bounds;
  int trusted_order = 1;
  // A scale past that limit and its error, where the data suggest it but do not show it.
  std::optional<std::array<double, 2>> suspected_scale;
};

// Of a fit that searched, and found a signal.
Uncertainty measure_uncertainty(const Constraints& constraints, const DepthChoice& choice);

// The model's scale, had that been fitted, and its standard error.
std::array<double, 2> measure_scale(const Constraints& constraints, const Estimate& estimate);

}  // namespace assay::ssb
