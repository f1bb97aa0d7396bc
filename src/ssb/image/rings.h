#pragma once

#include <array>

#include "ssb/image/methods.h"

namespace assay::ssb {

// Two sets of pixels whose noise is independent.
std::array<std::vector<Index>, 2> split_pixels(const Pixels& pixels);

RingCorrelation correlate_rings(const Imaging& job, const FineSpectrum& a, const FineSpectrum& b);

}  // namespace assay::ssb
