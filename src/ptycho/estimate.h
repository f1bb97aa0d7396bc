#pragma once

#include <vector>

#include "ptycho/backend.h"
#include "stem/optics/model.h"

namespace assay::ptycho {

// The fitted numbers start with the aberrations at the specimen's mid-depth. The units are those of
// stem::Model.
inline constexpr int kThickness = stem::kCoefficients;
inline constexpr int kTilt = kThickness + 1;  // two entries
inline constexpr int kAffine = kTilt + 2;     // four, which multiply affine_basis
inline constexpr int kBlur = kAffine + 4;     // a Gaussian's second tap over its first
inline constexpr int kGain = kBlur + 1;       // the log of the probe's amplitude
inline constexpr int kNumbers = kGain + 1;
using Numbers = std::array<double, kNumbers>;
using Freedom = std::array<bool, kNumbers>;  // which of them move

// How far the disk's measured radius may be off, and with it the scale.
inline constexpr double kRadiusDoubt = 0.025;

// All that makes the modelled patterns. The specimen lies in the detector's axes, so that no
// pattern is resampled. Everything else is in the axes that `rotation` and `transposed` lead to,
// and those two never change: the affine map mends them.
struct Estimate {
  double rotation = 0;
  bool transposed = false;
  Index side = 0;
  Index oversampling = 1;
  bool follows_descan = true;  // a specimen that bends the beam can pass for descan
  Numbers numbers{};
  // Each mode's factors for the aberrated wave, over a Pupil. With none, the aperture is the mode.
  std::vector<std::vector<Complex>> modes;
  // What is added to every pattern, over the whole Detector, or nothing. It stands for diffuse
  // scattering, a detector's tails and whatever else does not move with the scan.
  Image<float> background;
  Specimen specimen;
  Pair origin{};                  // the specimen's pixel under the scan's middle
  std::vector<Pair> line_shifts;  // of each scan row, or none
  std::vector<Pair> shifts;       // of each position, or none

  // Of the slices that have a share of the specimen; empty ones may lie around them.
  [[nodiscard]] Index filled_slices() const;
  [[nodiscard]] double middle_slice() const;
  [[nodiscard]] double spacing() const {
    return numbers[kThickness] / static_cast<double>(filled_slices());
  }
  [[nodiscard]] Index count_modes() const { return std::max<Index>(std::ssize(modes), 1); }
  [[nodiscard]] stem::Vector2 tilt() const { return {numbers[kTilt], numbers[kTilt + 1]}; }
  [[nodiscard]] Eigen::Matrix2d affine() const;
  [[nodiscard]] bool is_rescaled() const { return std::abs(numbers[kAffine + 1]) > kRadiusDoubt; }

  // The widest that the unscattered wave gets within the specimen.
  [[nodiscard]] double probe_width() const;
};

// A turn, a scale and two shears. Each is orthogonal to the rest, and has a squared norm of 2.
Eigen::Matrix2d affine_basis(int number);

// Everything but the window and the specimen.
Estimate estimate_from(const stem::Model& model);

// The taps that go with numbers[kBlur], and their slopes by it.
std::pair<Eigen::VectorXd, Eigen::VectorXd> blur_taps(double ratio);

}  // namespace assay::ptycho
