#pragma once

#include "ssb/fit/refine.h"

namespace assay::ssb {

// The best first-order fit with a depth and a tilt, from a thin one. It is that one if none is
// better. The grid of starts is scored on `few`.
Solution search_depth(const Refiner& few, const Refiner& all, const Solution& thin,
                      const Units& units);

// Whether `thick` gains enough over `thin` for its depth and tilt to mean something.
bool depth_is_real(const Solution& thick, const Solution& thin, double noise_floor,
                   const Units& units);

}  // namespace assay::ssb
