#pragma once

#include <vector>

#include "ssb/fit/refine.h"
#include "ssb/fit/tpe.h"

namespace assay::ssb {

// Sequential trials in a wide box around `centre`, which is the first of them.
std::vector<Solution> run_trials(const Context& context, const SampleKernels& kernels,
                                 const Constraints& constraints, const Model& centre,
                                 LogDensities* densities);

// The best trials after the first, no two of which are alike.
std::vector<Model> distinct_trials(std::vector<Solution> trials, const Units& units);

}  // namespace assay::ssb
