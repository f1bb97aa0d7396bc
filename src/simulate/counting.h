#pragma once

#include <cstdint>
#include <span>

#include "assay/simulate/simulate.h"

namespace assay::simulate {

// Poisson counts whose means are the electrons times each share, with the detector's dark offset
// and clipping. They depend only on the arguments.
// A count saturates one below its type's top value, which flags a bad pixel.
template <typename Count>
void draw_counts(std::span<const float> shares, const Options& options, Index frame,
                 std::byte* out);

}  // namespace assay::simulate
