#pragma once

#include <array>
#include <span>
#include <vector>

#include "assay/core/frames.h"

namespace assay {

// How far the field of each scan has moved from the first one's, in scan steps. It is zero for a
// scan that shows no clear match. Where a lattice matches at many offsets, the smallest is taken.
std::vector<std::array<double, 2>> measure_drifts(std::span<const std::shared_ptr<const Frames>> scans, Shape shape);

}  // namespace assay
