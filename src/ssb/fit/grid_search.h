#pragma once

#include <vector>

#include "ssb/backend.h"
#include "ssb/fit/constraints.h"

namespace assay::ssb {

// Tries every handedness and rotation, six pitches of astigmatism each way, and every defocus that
// the detector can sample at these frequencies. Returns the best few distinct cells of each
// handedness, best first.
std::vector<Model> search_grid(Context& context, const Backend& backend, const Samples& samples,
                               const Constraints& constraints);

}  // namespace assay::ssb
