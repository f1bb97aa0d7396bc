#pragma once

#include "ssb/stem.h"
#include "stem/calibration/given.h"

namespace assay::ssb {

void check_image(const ImageOptions& options);
void check_search(const SearchOptions& options, const Calibration& calibration);

}  // namespace assay::ssb
