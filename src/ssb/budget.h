#pragma once

#include "assay/ssb/ssb.h"

// Upper estimates of the memory that each stage takes beside the pixel store, in bytes.
namespace assay::ssb {

Index ranking_bytes(Shape scan, int threads);

// Drawing `samples` from `bins` of the spectrum, and fitting them.
Index search_bytes(Shape scan, Index pixels, Index bins, Index samples, int threads);

// Making an image, and then saving it.
Index image_bytes(int factor, Method method, Shape scan, int threads);

// The settings' own, with fewer threads if their buffers would take over a quarter of the memory.
// Throws if the device was asked for by name and cannot be had.
Execution affordable_execution(const FramesInfo& source, const Settings& settings);

}  // namespace assay::ssb
