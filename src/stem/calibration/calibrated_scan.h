#pragma once

#include <memory>
#include <string>
#include <vector>

#include "assay/stem/scan.h"
#include "stem/clean/clean.h"

namespace assay::stem {

// A scan that has been read and cleaned, and whose calibration is complete.
struct CalibratedScan {
  FramesInfo source;  // with its axes swapped, if the data showed that they must be
  std::shared_ptr<const Frames> frames;  // binned, masked and cut to the region
  CleanScan clean;
  Calibration calibration;
  std::vector<std::string> warnings;  // from the source, the calibration and the cleaning
};

// With `lasting`, the frames and the context outlive the result, which may then read them again.
CalibratedScan read_calibrated(Context& context, const std::shared_ptr<const Frames>& source,
                               const Settings& settings, bool lasting);

}  // namespace assay::stem
