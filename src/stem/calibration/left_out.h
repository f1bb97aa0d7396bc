#pragma once

#include <string>
#include <vector>

#include "stem/calibration/calibrated_scan.h"
#include "stem/calibration/given.h"

// A scan step or a semiangle that has to be measured.
namespace assay::stem {

// Multiplies the guess by `ratio`, and says so.
void add_left_out(LeftOut which, const Settings& settings, double ratio, double relative_error,
                  CalibratedScan& scan);

[[noreturn]] void refuse_left_out(LeftOut which, const std::vector<std::string>& warnings);

}  // namespace assay::stem
