#pragma once

#include <complex>

#include "assay/core/image.h"

namespace assay::simulate {

// Multiplies each value by its factor. The two arrays must not overlap.
void multiply(std::complex<float>* values, const std::complex<float>* factors, Index count);

}  // namespace assay::simulate
