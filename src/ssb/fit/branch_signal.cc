#include "ssb/fit/branch_signal.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/cpu/sample_kernels.h"
#include "ssb/image/factor.h"
#include "ssb/image/rings.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb {
namespace {

constexpr double kBranchReach = 1.5;  // in aperture radii; little is transferred beyond
constexpr double kRingsPerRadius = 32;
constexpr std::size_t kRingCount = 65;  // the last takes all that lies past two radii

Index factor_for_reach(const Calibration& calibration) {
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const double needed = 2 * kBranchReach * units.aperture_radius() * calibration.longest_step_A();
  return std::clamp<Index>(std::lround(std::ceil(needed)), 1, automatic_factor(calibration));
}

Pixels take_pixels(const Pixels& all, const std::vector<Index>& chosen) {
  Pixels some{{}, all.aperture};
  for (const Index i : chosen) some.positions.push_back(all.positions[i]);
  return some;
}

}  // namespace

std::unique_ptr<OverlapKernels> overlaps_on(const PreparedScan& prepared, const Model& model,
                                            const Pixels& pixels) {
  return (prepared.uses_reference ? reference::make_overlap_kernels : cpu::make_overlap_kernels)(
      pixels, model);
}

double PhaseSignal::Ring::credence(double power) const {
  constexpr double kFaintest = 0.02;
  constexpr double kPeak = 8;  // noise passes this many times its mean once in 3,000
  const double expected = std::max({signal, kFaintest * noise, (power - kPeak * noise) / 4});
  return expected > 0 ? expected / (expected + noise) : 0;
}

PhaseSignal::PhaseSignal(const PreparedScan& prepared, const Model& model,
                         std::vector<Index> pixels)
    : geometry_(prepared.geometry),
      pixels_(std::move(pixels)),
      positions_(take_pixels(geometry_.pixels, pixels_)),
      factor_(factor_for_reach(prepared.calibration)),
      kernels_(overlaps_on(prepared, model, positions_)),
      scale_(static_cast<double>(geometry_.pixels.positions.size()) /
             static_cast<double>(pixels_.size()) / geometry_.pixels.sum_aperture(2)),
      rings_(kRingCount) {
  auto halves = split_pixels(positions_);
  const double share = static_cast<double>(halves[0].size()) / static_cast<double>(pixels_.size());
  const auto sum_half = [&](std::vector<Index>& half) {
    if (half.empty()) {
      return FineSpectrum({factor_ * geometry_.scan.rows, factor_ * geometry_.scan.columns});
    }
    for (Index& i : half) i = pixels_[i];
    return prepared.backend.corrected_sum(model, factor_, half, Weight::overlap);
  };
  sum_ = sum_half(halves[0]);
  const FineSpectrum second = sum_half(halves[1]);
  for (Index row = 0; row < sum_.shape.rows; ++row) {
    for (Index column = 0; column < sum_.shape.columns; ++column) {
      const std::complex<double> difference = sum_(row, column) - second(row, column);
      sum_(row, column) -= (1 - share) * difference;
      const double noise = share * (1 - share) * std::norm(difference);
      Ring& ring = rings_[ring_of(row, column)];
      ring.count += 1;
      ring.noise += noise;
      ring.signal += std::norm(sum_(row, column)) - noise;
    }
  }
  for (Ring& ring : rings_) {
    ring.noise /= std::max(1.0, ring.count);
    ring.signal /= std::max(1.0, ring.count);
  }
  measure_transfer();
}

// On a spiral through each ring, since a large defocus makes the transfer oscillate within it.
void PhaseSignal::measure_transfer() {
  constexpr int kPoints = 8;
  for (std::size_t i = 0; i < rings_.size(); ++i) {
    Ring& ring = rings_[i];
    ring.radius = (static_cast<double>(i) + 0.5) / kRingsPerRadius;
    for (int j = 0; j < kPoints; ++j) {
      const double part = (j + 0.5) / kPoints;
      const Vector2 q = (ring.radius + (part - 0.5) / kRingsPerRadius) *
                        Vector2(std::cos(kPi * part), std::sin(kPi * part));
      ring.transfer +=
          scale_ * kernels_->transfer({&q, 1}, Absorption::ignored).products(0, 0).real() / kPoints;
    }
  }
}

Vector2 PhaseSignal::frequency(Index row, Index column) const {
  return geometry_.frequency(
      point(signed_frequency(row, sum_.shape.rows), signed_frequency(column, sum_.shape.columns)));
}

std::size_t PhaseSignal::ring_of(Index row, Index column) const {
  return std::min(static_cast<std::size_t>(frequency(row, column).norm() * kRingsPerRadius),
                  kRingCount - 1);
}

Eigen::MatrixXcd PhaseSignal::products(std::span<const Vector2> frequencies) const {
  return scale_ * kernels_->transfer(frequencies, Absorption::fitted).products;
}

}  // namespace assay::ssb
