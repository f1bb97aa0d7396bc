#pragma once

#include "ssb/backend.h"

namespace assay::ssb {

// A scan made ready for its backend: all that the stages of a fit read.
struct PreparedScan {
  Context& context;
  const Backend& backend;
  const CleanScan& scan;
  const Geometry& geometry;
  const Calibration& calibration;
  bool uses_reference = false;
};

}  // namespace assay::ssb
