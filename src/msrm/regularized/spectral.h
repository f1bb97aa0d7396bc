#pragma once

#include <optional>
#include <vector>

#include "msrm/regularized/loadings.h"

namespace assay::msrm::regularized {

// The leading left singular vectors of the `members` pairs' data carried back onto the grid, as a
// path for each run. Nothing where the rank is below `factors`.
std::optional<Matrices> spectral_paths(const Design& design,
                                       const std::vector<Convolution>& convolutions,
                                       const std::vector<bool>& members, Index factors,
                                       double tolerance, Context& context);

}  // namespace assay::msrm::regularized
