#pragma once

#include "assay/ssb/ssb.h"
#include "core/context.h"

namespace assay::ssb {

// The smallest upsampling factor whose grid holds every transferred frequency.
int sufficient_factor(const Calibration& calibration);

// That, lowered if the image would pass kMaxAutomaticImageSide.
int automatic_factor(const Calibration& calibration);

// Refuses a factor whose image is too large for its limit or for `memory` bytes.
void check_factor(int factor, Shape scan, const Context& context, Index memory);

}  // namespace assay::ssb
