#pragma once

#include <string>
#include <vector>

#include "ssb/fit/settle.h"

namespace assay::ssb {

// Fit::warnings, in the order of the stages. `reported` is the model on its final branch.
std::vector<std::string> word_warnings(const Constraints& constraints, const Settled& settled,
                                       const std::vector<std::string>& of_branch,
                                       const Model& reported);

}  // namespace assay::ssb
