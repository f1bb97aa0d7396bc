#pragma once

#include <complex>

#include "assay/ssb/ssb.h"
#include "stem/clean/disk.h"

// Images by which to judge a result.
namespace assay::ssb {

struct Samples;

stem::Disk disk_of(const Calibration& calibration);

// Lays each sample out on a square of the detector around the disk.
Sidebands lay_out_sidebands(const Samples& samples, const Calibration& calibration);

// The i-th measured sideband, and Gamma times the factor that fits it best.
std::array<Image<std::complex<float>>, 2> compare_sideband(const Result& result, Index i);

// chi over the aperture, in radians and the scan's axes. It is NaN outside.
Image<float> wavefront_map(const Result& result, Index side);

// The logarithm of the spectrum of the phase's middle, with zero frequency at the centre. It
// reaches a little past what the probe transfers, or to the image's own limit.
struct Diffractogram {
  Image<float> image;
  double reach_inv_A;  // at the left and right
};
Diffractogram diffractogram(const Result& result, Index longest_side);

}  // namespace assay::ssb
