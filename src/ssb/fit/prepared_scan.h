#pragma once

#include "ssb/backend.h"
#include "stem/clean/rim_blur.h"

namespace assay::ssb {

// A scan made ready for its backend: all that the stages of a fit read.
struct PreparedScan {
  Context& context;
  const Backend& backend;
  const CleanScan& scan;
  const Geometry& geometry;
  const Calibration& calibration;
  RimBlur blur;
  bool uses_reference = false;

  [[nodiscard]] PreparedScan with(const Geometry& other) const {
    return {context, backend, scan, other, calibration, blur, uses_reference};
  }
};

}  // namespace assay::ssb
