#pragma once

#include "assay/core/image.h"

namespace assay::ssb::cpu {

// Arrays are padded to this many floats, so that no kernel has a ragged last vector.
inline constexpr Index kMaxLanes = 16;

}  // namespace assay::ssb::cpu
