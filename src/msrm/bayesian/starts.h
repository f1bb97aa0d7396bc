#pragma once

#include "msrm/bayesian/design.h"
#include "msrm/random.h"
#include "msrm/survey/lag_judge.h"

namespace assay::msrm::bayesian {

inline constexpr Index kWarmUpSteps = 6;
inline constexpr double kFaint = 1e-3;

// Loadings of `size` times each feature's spread, in random directions, with the offsets and the
// noise from the data.
void start_pair(const Design& design, Index p, double size, Random& random, VectorXd& x);

// The first has the timing at its priors' medians, and the others draw it from them.
VectorXd starting_point(const Design& design, Index start);

// As far as the priors' bounds allow.
VectorXd with_kernels(const Layout& layout, const Kernels& kernels, VectorXd x);

// Where the searches ended that did not end with the best one.
std::vector<Optimum> optima_of(const Layout& layout, std::span<const Start> starts);

}  // namespace assay::msrm::bayesian
