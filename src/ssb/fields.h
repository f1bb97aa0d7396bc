#pragma once

#include "assay/ssb/ssb.h"
#include "core/fields.h"
#include "stem/fields.h"

// A new option is a member of its struct, a declaration in fields.cc, and the code that uses it.
namespace assay::ssb {

Fields fields_of(SearchOptions& options);
Fields fields_of(ImageOptions& options);
Field upsampling_field(std::optional<int>& factor);

Fields fields_of(Fit& fit);        // but for its options
Fields fields_of(Result& result);  // but for its fit, calibration, source and options

}  // namespace assay::ssb
