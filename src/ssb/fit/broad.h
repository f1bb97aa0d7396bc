#pragma once

#include <map>
#include <string>
#include <vector>

#include "ssb/fit/refine.h"
#include "ssb/fit/settle.h"

namespace assay::ssb {

struct BroadSearch {
  Settled settled;
  std::vector<Solution> trials;  // each agreement is a share of the samples' power
};

// Makes sequential trials in a wide box around `standard`. That stands unless a trial leads to a
// higher peak, and the peak passes the same checks with a higher agreement.
BroadSearch search_broadly(const PreparedScan& prepared, const Constraints& constraints,
                           const Attempt& attempt, const Settled& standard);

// Fit::trials, with each trial on the branch of `reported`.
std::map<std::string, std::vector<double>> tabulate_trials(const std::vector<Solution>& trials,
                                                           const Constraints& constraints,
                                                           const Model& reported);

}  // namespace assay::ssb
