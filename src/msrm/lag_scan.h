#pragma once

#include "assay/msrm/response.h"

namespace assay::msrm {

// Moves each learned lag to where the scan puts it, within any bounds that were given. Delays are
// measured from a modality whose lag is fixed, or else from the first.
void shift_lags(const LagScan& scan, Responses& responses);

}  // namespace assay::msrm
