#pragma once

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// The smallest upsampling factor whose grid holds every transferred frequency.
int sufficient_factor(const Calibration& calibration);

// That, lowered if the image would pass kMaxAutomaticImageSide.
int automatic_factor(const Calibration& calibration);

// Refuses a factor whose image would pass its limits.
void check_factor(int factor, const ImageOptions& options, const Calibration& calibration);

}  // namespace assay::ssb
