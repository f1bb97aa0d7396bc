#include "ssb/fit/peaks.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr double kSigmas = 6;
constexpr Index kRing = 3;         // the distance at which the background is measured
constexpr double kSharpness = 10;  // a peak over its background; a glass gets there once in 20,000
constexpr double kLeakageShare = 0.25;

// The most power, relative to a peak's own bin, that lands `distance` bins away along one axis.
double envelope(Index distance, double offset) {
  return distance == 0 ? 1 : square(offset / (static_cast<double>(std::abs(distance)) - offset));
}

// The DFT at `bin` of a unit wave whose frequency is `offset` bins.
std::complex<double> dirichlet(double offset, Index bin, Index length) {
  const double angle = kPi * (offset - static_cast<double>(bin));
  const auto n = static_cast<double>(length);
  const double size = std::abs(angle) < 1e-9 ? n : std::sin(angle) / std::sin(angle / n);
  return size * std::polar(1.0, angle * (n - 1) / n);
}

}  // namespace

std::optional<Peak> find_peak(const PowerMap& map, const Frequency& frequency) {
  const double excess = map.excess(frequency);
  if (std::min(map.scan().rows, map.scan().columns) <= 4 * kRing ||
      frequency.cwiseAbs().maxCoeff() <= kRing || excess <= kSigmas * map.noise_scatter()) {
    return std::nullopt;
  }
  double background = 0;
  for (Index row = -kRing; row <= kRing; ++row) {
    for (Index column = -kRing; column <= kRing; ++column) {
      const double other = map.excess(frequency + Frequency(row, column));
      const Index distance = std::max(std::abs(row), std::abs(column));
      if (distance == 1 && other > excess) return std::nullopt;
      if (distance == kRing) background += other / (8 * kRing);
    }
  }
  if (excess < kSharpness * background) return std::nullopt;

  Peak peak{frequency, excess, {}};
  for (int axis = 0; axis < 2; ++axis) {
    const Frequency step = Frequency::Unit(axis);
    const double beside =
        std::sqrt(std::max({0.0, map.excess(frequency + step), map.excess(frequency - step)}));
    peak.offset[axis] = beside / (beside + std::sqrt(excess));
  }
  return peak;
}

bool is_leakage(const PowerMap& map, const Frequency& frequency, std::span<const Peak> peaks) {
  const Shape scan = map.scan();
  double leaked = 0;
  for (const Peak& peak : peaks) {
    for (const Index sign : {1, -1}) {
      const Frequency apart = frequency - sign * peak.frequency;
      const Index rows = signed_frequency(wrap(apart[0], scan.rows), scan.rows);
      const Index columns = signed_frequency(wrap(apart[1], scan.columns), scan.columns);
      if (std::abs(rows) <= 1 && std::abs(columns) <= 1) return true;
      leaked += peak.excess * envelope(rows, peak.offset[0]) * envelope(columns, peak.offset[1]);
    }
  }
  return leaked > kLeakageShare * std::max(map.excess(frequency), map.noise_scatter());
}

ResolvedPeak resolve_peak(const Eigen::MatrixXcd& bins, Shape scan) {
  constexpr Index kMiddle = 4;
  const Eigen::VectorXcd projections = bins.transpose() * bins.col(kMiddle).conjugate();
  // Jacobsen's three-bin estimate.
  const auto offset_along = [&](Index step) {
    const auto before = projections[kMiddle - step];
    const auto after = projections[kMiddle + step];
    const double offset = ((before - after) / (2.0 * projections[kMiddle] - before - after)).real();
    return std::isfinite(offset) ? std::clamp(offset, -0.6, 0.6) : 0;
  };
  const Vector2 offset(offset_along(3), offset_along(1));
  Eigen::VectorXcd weights(9);
  for (Index i = 0; i < 9; ++i) {
    weights[i] =
        dirichlet(offset[0], i / 3 - 1, scan.rows) * dirichlet(offset[1], i % 3 - 1, scan.columns);
  }
  return {offset, bins * weights.normalized().conjugate()};
}

}  // namespace assay::ssb
