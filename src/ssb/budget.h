#pragma once

#include "assay/ssb/ssb.h"

// Upper estimates of the memory that each stage takes beside the pixel store, in bytes.
namespace assay::ssb {

Index ranking_bytes(Shape scan, int threads);

// Drawing `samples` from `bins` of the spectrum, and fitting them.
Index search_bytes(Shape scan, Index pixels, Index bins, Index samples, int threads);

// Making an image, and then saving it.
Index image_bytes(int factor, Method method, Shape scan, int threads);

// The same, with fewer threads if their buffers would take over a quarter of the memory.
Execution with_affordable_threads(Execution execution, Shape scan, Shape detector);

}  // namespace assay::ssb
