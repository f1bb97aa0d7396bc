#pragma once

#include <map>
#include <string>

#include "ssb/fit/settle.h"

namespace assay::ssb {

// Fit::errors. There are none if the model is at no clear peak.
std::map<std::string, double> measure_errors(const Backend& backend, const Constraints& constraints,
                                             const Attempt& attempt, const Settled& settled);

}  // namespace assay::ssb
