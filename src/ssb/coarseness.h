#pragma once

#include <string>
#include <vector>

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// Says where the scan or the detector is too coarse for the optics, and what would do.
std::vector<std::string> coarseness_warnings(const Optics& optics, const Calibration& calibration);

}  // namespace assay::ssb
