#pragma once

#include <optional>

#include "ssb/image/methods.h"

namespace assay::ssb {

// Like solve_aliases, but each frequency is damped as far as its measured signal and noise ask.
// `noise` is the power of the noise in `phase`, as two halves of the pixels show it. Returns the
// frequencies that keep nine tenths of their phase, if any do.
std::optional<std::array<double, 2>> solve_by_signal(const Imaging& job, Image<float> noise,
                                                     FineSpectrum& phase, FineSpectrum& absorption);

}  // namespace assay::ssb
