#pragma once

#include "assay/ptycho/ptycho.h"
#include "core/fields.h"

namespace assay::ptycho {

Fields fields_of(Options& options);
Fields model_fields(Options& options);  // those that a resumed run must keep

Fields fields_of(Result& result);  // but for its arrays, calibration, source and options

// The name of the first of model_fields in which two differ, or nothing.
std::string_view first_difference(Options a, Options b);

std::string json_of(stem::Calibration calibration);

}  // namespace assay::ptycho
