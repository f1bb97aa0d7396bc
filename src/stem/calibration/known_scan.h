#pragma once

#include <memory>
#include <string>
#include <vector>

#include "assay/core/frames.h"
#include "assay/stem/scan.h"
#include "stem/clean/findings.h"

namespace assay::stem {

// What one engine has learned of a scan, for another that reads whole patterns.
struct KnownScan {
  FramesInfo source;
  std::shared_ptr<const Frames> frames;  // binned, masked and cut to the region
  Findings findings;
  Image<float> dark_field;
  Calibration calibration;
  Settings settings;
  std::vector<std::string> warnings;
};

}  // namespace assay::stem
