#pragma once

#include <array>
#include <memory>

#include "assay/core/array.h"
#include "ssb/backend.h"
#include "ssb/cases/noisy_disk.h"

namespace assay::cases {

// Both SSB backends on one noisy scan, at 200 kV and 25 mrad. Arrays are indexed by whether the
// backend is the tuned one.
struct SsbScene {
  // Each names its scan by the number of positions.
  static constexpr std::array<Index, 4> kFaulty{7 * 9, 16 * 16, 33 * 10, 6 * 35};
  static constexpr std::array<Index, 4> kCoarse{14 * 14, 5 * 19, 17 * 2, 6 * 13};
  static constexpr Index kFewSamples = 8 * 9;
  // This one and the last coarse one have a skewed, mirrored scan and a measured aperture.
  static constexpr Index kOddSamples = 9 * 10;
  static constexpr Index kTypical = 128 * 128;

  SsbScene(Index positions, const Execution& execution);

  [[nodiscard]] Arrays inputs() const { return {{"counts", Array::of(counts.values)}}; }

  static ssb::Model aberrated();
  static ssb::Model thick();
  static ssb::Model incoherent();
  static ssb::Model imperfect();  // with every term of the instrument
  static ssb::Model turned() { return {ssb::Coefficients::Zero(), 0.4, false}; }
  // On a coarse scan, its chi is pi for the frequencies five bins from the origin.
  static ssb::Model cancelling();

  Context context;
  Scan<std::uint16_t> counts;
  ssb::CleanScan scan;
  ssb::Geometry geometry;
  std::array<std::unique_ptr<ssb::Backend>, 2> backends;
  std::vector<ssb::Bin> bins;  // the half spectrum, less its origin
  ssb::Samples samples;        // spread from the origin to near the end of the passband
  std::array<std::unique_ptr<ssb::SampleKernels>, 2> kernels;
  // By backend and then by ssb::Absorption, on those samples with weights and a nuisance.
  std::array<std::array<std::unique_ptr<ssb::InstrumentKernels>, 2>, 2> instruments;
};

}  // namespace assay::cases
