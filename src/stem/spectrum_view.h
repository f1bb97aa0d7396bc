#pragma once

#include <array>
#include <complex>

#include "assay/core/image.h"

namespace assay::stem {

// The transform of an image's middle, of at most `longest_side`, less its mean and under Hann's
// taper.
Image<std::complex<double>> tapered_spectrum(const Image<float>& image, Index longest_side);

// The logarithm of that, with zero frequency at the centre. Along each axis it shows a share of the
// frequencies.
Image<float> draw_spectrum(const Image<float>& image, Index longest_side,
                           std::array<double, 2> shares = {1, 1});

}  // namespace assay::stem
