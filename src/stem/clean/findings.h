#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "stem/clean/faults.h"

namespace assay::stem {

// What cleaning found in a scan. It holds none of the scan's values, so it can be applied to whole
// patterns, or to frames as they arrive.
struct Findings {
  Disk illuminated;               // the bright-field disk, as measured, or as given
  std::vector<Index> bad_pixels;  // row-major indices on the detector
  std::vector<Index> bad_frames;  // scan positions, in order
  float spike_level = INFINITY;   // a value above it is given its pixel's mean
  double dark_offset = 0;         // what the detector adds to every value
  Descan descan;
  Image<double> mean_pattern;  // of the good frames, less that offset, with bad pixels filled in
  std::vector<std::string> warnings;
};

}  // namespace assay::stem
