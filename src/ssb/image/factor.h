#pragma once

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// The smallest upsampling factor whose grid holds every transferred frequency.
int sufficient_factor(const Calibration& calibration);

// That, lowered if the image would pass kMaxAutomaticImageSide.
int automatic_factor(const Calibration& calibration);

// Refuses a factor whose image would pass its limits.
void check_factor(int factor, Method method, const Calibration& calibration);

// The most memory that making an image takes.
Index image_bytes(int factor, Method method, Shape scan, int threads);

}  // namespace assay::ssb
