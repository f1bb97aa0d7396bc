#pragma once

#include "stem/clean/clean.h"

namespace assay::stem {

// The rms width of the detector's blur in pixels, from how the disk dims towards its rim.
struct RimBlur {
  double width = 0;  // zero unless the rim clearly shows some
  double error = 0;
  double upper_bound = 0;
};

RimBlur measure_rim_blur(const CleanScan& scan);

}  // namespace assay::stem
