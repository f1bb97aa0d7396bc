#pragma once

#include <Eigen/Core>

#include "ssb/backend.h"
#include "ssb/cpu/polynomial.h"

namespace assay::ssb::cpu {

// The pixels in the scan's axes, padded to whole vectors with pixels that have no amplitude.
struct TurnedPixels {
  TurnedPixels(const Pixels& pixels, const Model& model);

  Eigen::ArrayXf x;
  Eigen::ArrayXf y;
  Eigen::ArrayXf amplitude;
  Aperture aperture;
  Eigen::Matrix2d to_scan;
};

// A sample in single precision, padded likewise.
struct PackedSample {
  Vector2 frequency;
  Eigen::ArrayXf real;
  Eigen::ArrayXf imag;
};

Agreement measure_agreement(Context& context, const TurnedPixels& pixels,
                            std::span<const PackedSample> samples, const Model& model);

std::vector<Image<float>> make_tables(const TurnedPixels& pixels,
                                      std::span<const PackedSample> samples, const Model& base,
                                      const TableGrid& grid);

std::unique_ptr<SampleKernels> make_sample_kernels(Context& context, const Samples& samples);
std::unique_ptr<InstrumentKernels> make_instrument_kernels(Context& context, const Samples& samples,
                                                           Absorption absorption);
std::unique_ptr<OverlapKernels> make_overlap_kernels(const Pixels& pixels, const Model& model);

}  // namespace assay::ssb::cpu
