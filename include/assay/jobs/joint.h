#pragma once

#include "assay/ptycho/ptycho.h"
#include "assay/ssb/ssb.h"

// Where SSB and multislice ptychography meet. Nothing here needs the file formats.
namespace assay::jobs {

// The fit, and whatever else its options and the sidebands leave possible.
ptycho::Start start_from(const ssb::Fit& fit);

// An earlier fit, for a scan whose calibration has come through ssb::reuse_calibration.
ssb::Fit passed_on(ssb::Fit earlier);

// Where a fit leaves rivals open in a thick specimen, or explains little, this compares them by
// multislice reconstructions of a patch, on the CPU. The engine must have kept its frames.
ssb::Fit settle_rivals(const ssb::SSB& engine, ssb::Fit fit);

// A reconstruction's calibration and optics, in the form that ssb::reuse_optics takes.
ssb::Result as_earlier(const ptycho::Result& result);

}  // namespace assay::jobs
