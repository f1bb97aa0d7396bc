#pragma once

#include "assay/core/frames.h"
#include "assay/stem/optics.h"
#include "assay/stem/scan.h"
#include "core/fields.h"

namespace assay::stem {

Fields fields_of(Settings& settings);  // but for its execution
Fields fields_of(Calibration& calibration);
Fields fields_of(Optics& optics);

// What a result records of its source.
Fields source_fields(FramesInfo& source);

}  // namespace assay::stem
