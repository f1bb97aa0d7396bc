#include "ssb/fit/branch_skewness.h"

#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/image/methods.h"

namespace assay::ssb {
namespace {

constexpr double kPhaseDamping = 0.3;  // as in the method `phase`
constexpr double kLowPass = 0.35;      // in aperture radii
constexpr double kHighPass = 0.7;
constexpr Index kBlocksPerSide = 8;

// A lattice of which only the first ring is resolved has a skewness of 0.82, whether its peaks are
// atoms or the holes of a honeycomb. Dense matter has less.
constexpr double kSparseSkewness = 1;
// A probe this fine sees atoms rather than the gaps between them, even where they pile up.
constexpr double kAtomicAperture_inv_A = 0.7;
constexpr double kPiledAtomsSkewness = 0.4;
constexpr double kHoleSigmas = 2;

struct BlockMean {
  double value;
  double sigmas;
};

// Pixels are not independent, so the error comes from the scatter of large blocks.
template <typename Term>
BlockMean mean_by_blocks(const FineSpectrum& image, const Term& term) {
  const Shape shape = image.shape;
  const Shape blocks{std::min(kBlocksPerSide, shape.rows), std::min(kBlocksPerSide, shape.columns)};
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(blocks.size());
  for (Index row = 0; row < shape.rows; ++row) {
    for (Index block = 0; block < blocks.columns; ++block) {
      double sum = 0;
      const Index end = (block + 1) * shape.columns / blocks.columns;
      for (Index column = block * shape.columns / blocks.columns; column < end; ++column) {
        sum += term(image(row, column).real(), image(row, column).imag());
      }
      sums[row * blocks.rows / shape.rows * blocks.columns + block] += sum;
    }
  }
  const double scatter = std::sqrt((sums - sums.mean()).square().sum());
  return {sums.sum() / static_cast<double>(shape.size()), scatter > 0 ? sums.sum() / scatter : 0};
}

// Noise adds nothing to a third moment, so with the signal's variance this is the specimen's own.
double skewness_size(const BlockMean& third_moment, double signal_variance) {
  return signal_variance > 0 ? std::abs(third_moment.value) / std::pow(signal_variance, 1.5) : 0;
}

}  // namespace

SkewEvidence weigh_skewness(const PhaseSignal& signal, const Calibration& calibration) {
  // One transform gives the low-passed phase as its real part, and the high-passed as the other.
  std::vector<std::complex<double>> filters;
  double low_variance = 0;
  double high_variance = 0;
  for (const PhaseSignal::Ring& ring : signal.rings()) {
    const double gain = 1 / (ring.transfer + kPhaseDamping);
    const double low = gain * ring.credence() * std::exp(-square(ring.radius / kLowPass));
    const double high = gain * (1 - std::exp(-square(ring.radius / kHighPass)));
    filters.emplace_back(high, -low);
    low_variance += square(low) * ring.signal * ring.count;
    high_variance += square(high) * ring.signal * ring.count;
  }
  FineSpectrum image = signal.sum();
  for (Index row = 0; row < image.shape.rows; ++row) {
    for (Index column = 0; column < image.shape.columns; ++column) {
      image(row, column) *= filters[signal.ring_of(row, column)];
    }
  }
  Fft<double>::plane(image.shape, image.shape.columns, FftSign::backward)(image.values.data());

  const BlockMean coarse =
      mean_by_blocks(image, [](double low, double) { return low * low * low; });
  const BlockMean fine =
      mean_by_blocks(image, [](double, double high) { return high * high * high; });
  // A few holes skew the phase as particles of the other sign would. But matter is grainy, and
  // holes are smooth.
  const double usual = mean_by_blocks(image, [](double, double high) { return high * high; }).value;
  const BlockMean roughness =
      mean_by_blocks(image, [&](double low, double high) { return low * (high * high - usual); });
  const bool holes = std::copysign(1.0, coarse.value) * roughness.sigmas < -kHoleSigmas;

  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const double least_fine =
      units.aperture_radius() >= kAtomicAperture_inv_A ? kPiledAtomsSkewness : kSparseSkewness;
  const bool atoms = skewness_size(fine, high_variance) >= least_fine;
  const bool particles = skewness_size(coarse, low_variance) >= kSparseSkewness && !holes;
  return {.atoms = atoms ? fine.sigmas : 0,
          .particles = particles ? coarse.sigmas : 0,
          .grain = fine.sigmas};
}

}  // namespace assay::ssb
