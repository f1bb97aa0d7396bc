#pragma once

#include "assay/ssb/ssb.h"

namespace assay::ssb {

// The engine is written in the terms that all 4D-STEM work shares.
using namespace stem;  // NOLINT(google-build-using-namespace)

}  // namespace assay::ssb
