#pragma once

#include <complex>
#include <vector>

#include "core/context.h"
#include "simulate/microscope.h"
#include "simulate/specimen.h"

namespace assay::simulate {

// The specimen as thin phase gratings, square, in the detector's axes. The scan's middle is at
// pixel (side / 2, side / 2).
struct Slices {
  std::vector<Image<std::complex<float>>> transmission;
  double spacing = 0;
};

Slices slice_specimen(Context& context, const Specimen& specimen, const Microscope& microscope,
                      Index side, double pixel);

}  // namespace assay::simulate
