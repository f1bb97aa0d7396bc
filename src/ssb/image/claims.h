#pragma once

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// Takes back the quantitative band and the resolution where they would mislead, and warns if the
// specimen is past any direct image.
void withdraw_unfounded_claims(Result& result);

}  // namespace assay::ssb
