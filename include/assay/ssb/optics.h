#pragma once

#include "assay/stem/optics.h"

namespace assay::ssb {

using stem::Aberrations;
using stem::Optics;
using stem::wavefront_error;
using stem::wavelength_A;

}  // namespace assay::ssb
