#pragma once

#include <complex>
#include <vector>

#include "core/context.h"
#include "simulate/microscope.h"
#include "simulate/specimen.h"

namespace assay::simulate {

// The specimen as thin gratings, square, in the detector's axes. The scan's middle is at
// pixel (side / 2, side / 2).
struct Slices {
  std::vector<Image<std::complex<float>>> transmission;
  double spacing = 0;
};

// The rms width that the atoms are given. On a coarse grid a sharper one would alias.
double atom_blur(double pixel);

// A slice that delays the wave by a phase also multiplies it by exp(-absorption * phase).
Slices slice_specimen(Context& context, const Specimen& specimen, const Microscope& microscope,
                      double absorption, Index side, double pixel);

}  // namespace assay::simulate
