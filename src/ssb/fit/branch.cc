#include "ssb/fit/branch.h"

#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/budget.h"
#include "ssb/image/factor.h"

namespace assay::ssb {
namespace {

constexpr double kHighPass_A = 2.1;  // the width of the Gaussian blur that is subtracted
constexpr Index kBlocksPerSide = 8;
constexpr double kSkewnessSigmas = 3;
constexpr double kDarkFieldSigmas = 5;
constexpr Index kFirstLookPixels = 500;

// The dark-field image shows atoms only if both the step and the probe are fine enough.
constexpr double kCoarsestStep_A = 0.6;
constexpr double kLargestWavefront = 1;

// A model and the one 180 degrees away give images of opposite sign. Each verdict is 1 if atoms
// are positive under the model, -1 if they are negative, and 0 if the data do not say.
struct BranchEvidence {
  int by_skewness = 0;
  int by_dark_field = 0;  // 0 unless the scan resolves atoms
  double skewness = 0;

  [[nodiscard]] bool decided() const { return by_skewness != 0 || by_dark_field != 0; }
  [[nodiscard]] bool conflicting() const { return by_skewness * by_dark_field < 0; }
  [[nodiscard]] bool favours_other() const {
    return by_skewness == 0 && by_dark_field != 0 ? by_dark_field < 0 : skewness < 0;
  }
};

using Spectrum = Image<std::complex<double>>;

// Filters `spectrum` and turns it into an image in place.
void high_pass(Spectrum& spectrum, const Eigen::Matrix2d& steps_inv_A) {
  constexpr double kNegligible = 40;  // exp(-40) is lost in rounding
  const auto [rows, columns] = spectrum.shape;
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const Vector2 q =
          steps_inv_A * point(signed_frequency(row, rows), signed_frequency(column, columns));
      const double exponent = 2 * square(kPi * kHighPass_A) * q.squaredNorm();
      if (exponent < kNegligible) spectrum(row, column) *= 1 - std::exp(-exponent);
    }
  }
  Fft<double>::plane(spectrum.shape, spectrum.shape.columns,
                     FftSign::backward)(spectrum.values.data());
}

// The mean of value(row, column) over its standard error. Pixels are not independent, so the error
// comes from the scatter of large blocks.
template <typename Value>
double significance(Shape shape, const Value& value) {
  const Shape blocks{std::min(kBlocksPerSide, shape.rows), std::min(kBlocksPerSide, shape.columns)};
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(blocks.size());
  for (Index block = 0; block < blocks.size(); ++block) {
    const Index down = block / blocks.columns;
    const Index right = block % blocks.columns;
    for (Index row = down * shape.rows / blocks.rows; row < (down + 1) * shape.rows / blocks.rows;
         ++row) {
      for (Index column = right * shape.columns / blocks.columns;
           column < (right + 1) * shape.columns / blocks.columns; ++column) {
        sums[block] += value(row, column);
      }
    }
  }
  const double scatter = std::sqrt((sums - sums.mean()).square().sum());
  return scatter > 0 ? sums.sum() / scatter : 0;
}

int verdict(double score, double threshold) {
  return score > threshold ? 1 : score < -threshold ? -1 : 0;
}

Spectrum filtered_dark_field(const CleanScan& scan, const Eigen::Matrix2d& steps_inv_A) {
  Spectrum image(scan.dark_field);
  const double usual = median(scan.dark_field.values);
  for (const Index frame : scan.bad_frames) image.values[frame] = usual;
  Fft<double>::plane(image.shape, image.shape.columns, FftSign::forward)(image.values.data());
  high_pass(image, steps_inv_A);
  return image;
}

BranchEvidence weigh_branch(const Backend& backend, const CleanScan& scan, const Geometry& geometry,
                            const Model& model, const Calibration& calibration) {
  const Index factor = automatic_factor(calibration);
  const Eigen::Matrix2d steps_inv_A =
      geometry.frequency_steps *
      Units(calibration.voltage_kV, calibration.semiangle_mrad).aperture_radius();
  BranchEvidence evidence;
  Spectrum wave;
  const auto look = [&](const std::vector<Index>& pixels) {
    wave = backend.corrected_sum(model, factor, pixels, Weight::unit_overlap);
    high_pass(wave, steps_inv_A);
    evidence.skewness = significance(wave.shape, [&](Index row, Index column) {
      const double phase = wave(row, column).imag();
      return phase * phase * phase;
    });
    evidence.by_skewness = verdict(evidence.skewness, kSkewnessSigmas);
  };
  // A share of the pixels usually settles it.
  const std::vector<Index> some = geometry.spread_pixels(kFirstLookPixels);
  look(some);
  if (some.size() < scan.pixels.size() && std::abs(evidence.skewness) < 2 * kSkewnessSigmas) {
    look(geometry.all_pixels());
  }

  if (calibration.longest_step_A() <= kCoarsestStep_A &&
      wavefront_rms(model.coefficients) <= kLargestWavefront) {
    const Spectrum dark = filtered_dark_field(scan, steps_inv_A);
    const double score = significance(dark.shape, [&](Index row, Index column) {
      return dark(row, column).real() * wave(factor * row, factor * column).imag();
    });
    evidence.by_dark_field = verdict(score, kDarkFieldSigmas);
  }
  return evidence;
}

}  // namespace

Branch choose_branch(const PreparedScan& prepared, const Constraints& constraints,
                     const Model& model) {
  prepared.scan.store.leave_room(
      "the image", image_bytes(automatic_factor(prepared.calibration), Method::phase_of_mean,
                               prepared.geometry.scan, prepared.context.threads()));
  const BranchEvidence evidence =
      weigh_branch(prepared.backend, prepared.scan, prepared.geometry, model, prepared.calibration);
  Branch branch{model, false, {}};
  if (evidence.conflicting()) {
    branch.warnings.emplace_back(
        "The phase's skewness and the dark-field image disagree about the sign of the phase.");
  }
  if (constraints.options().search == Search::none || !constraints.allows_other_branch(model)) {
    branch.resolved = evidence.decided() && !evidence.favours_other();
    if (evidence.decided() && evidence.favours_other()) {
      branch.warnings.emplace_back(
          "Atoms come out negative with the given values; the rotation may be 180 degrees away, "
          "with C10 of the other sign.");
    }
    return branch;
  }
  branch.resolved = evidence.decided();
  if (!evidence.decided()) {
    branch.warnings.emplace_back(
        "The data do not decide between this rotation and the one 180 degrees away, so the signs "
        "of the phase and of C10 may both be wrong.");
  }
  if (evidence.favours_other()) branch.model = model.other_branch();
  return branch;
}

}  // namespace assay::ssb
