#pragma once

#include "assay/core/image.h"

namespace assay::simulate {

// Convolves with a Gaussian of this rms width, sampled at the pixels. The edges are continued.
void blur_pattern(Image<float>& pattern, double rms_px);

}  // namespace assay::simulate
