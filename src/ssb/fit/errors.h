#pragma once

#include <map>
#include <string>

#include "ssb/fit/refine.h"

namespace assay::ssb {

// Fit::errors, for a model that was fitted through `order`.
std::map<std::string, double> name_errors(const Refiner::Covariance& covariance, const Model& model,
                                          int order, const Constraints& constraints);

}  // namespace assay::ssb
