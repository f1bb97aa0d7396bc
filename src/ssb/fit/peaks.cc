#include "ssb/fit/peaks.h"

#include <Eigen/LU>

#include <algorithm>
#include <array>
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

constexpr Index kMiddle = 4;

// Jacobsen's three-bin estimate, from the values of 3 x 3 bins.
Vector2 offset_from(const Eigen::VectorXcd& values) {
  const auto along = [&](Index step) {
    const auto before = values[kMiddle - step];
    const auto after = values[kMiddle + step];
    const double offset = ((before - after) / (2.0 * values[kMiddle] - before - after)).real();
    return std::isfinite(offset) ? std::clamp(offset, -0.6, 0.6) : 0;
  };
  return {along(3), along(1)};
}

// What a peak puts into those bins, as a unit vector.
Eigen::VectorXcd wave_at(const Vector2& offset, Shape scan) {
  Eigen::VectorXcd weights(9);
  for (Index i = 0; i < 9; ++i)
    weights[i] =
        dirichlet(offset[0], i / 3 - 1, scan.rows) * dirichlet(offset[1], i % 3 - 1, scan.columns);
  return weights.normalized();
}

// A peak between bins can be chosen from either side, and must not count twice.
void drop_repeats(const Geometry& geometry, Samples& samples) {
  constexpr double kNearest = 1.2;  // bins, along each axis
  const Eigen::Matrix2d to_bins = geometry.frequency_steps.inverse();
  const auto near = [&](const Vector2& apart) {
    return (to_bins * apart).cwiseAbs().maxCoeff() < kNearest;
  };
  std::vector<const Sample*> peaks;
  std::vector<Sample> kept;
  const auto is_new = [&](const Sample& sample) {
    return std::ranges::none_of(peaks, [&](const Sample* peak) {
      return peak != &sample &&
             (near(peak->frequency - sample.frequency) || near(peak->frequency + sample.frequency));
    });
  };
  for (const Sample& sample : samples.list) {
    if (sample.offset && is_new(sample)) peaks.push_back(&sample);
  }
  std::ranges::copy_if(samples.list, std::back_inserter(kept), is_new);
  samples.list = std::move(kept);
}

// The weights of three bins that keep one half of an axis, and the middle of what they keep.
struct HalfWindow {
  HalfWindow(Index length, double side, double offset, bool sharp) {
    const auto n = static_cast<double>(length);
    const auto place = [&](Index i) { return static_cast<double>(i) - (n - 1) / 2; };
    const auto waves = [&](Index i) {
      const double angle = 2 * kPi * static_cast<double>(i) / n;
      const auto wave = std::polar(1.0, offset * angle);
      const auto turn = std::polar(1.0, angle);
      return Eigen::Vector3cd(wave * turn, wave, wave * std::conj(turn));
    };
    for (Index i = 0; i < length; ++i)
      weights += (1 + side * std::sin(2 * kPi * place(i) / n)) * waves(i);
    // A lattice adds up in amplitude across the field, and other matter in power.
    std::complex<double> sum;
    std::complex<double> moment;
    for (Index i = 0; i < length; ++i) {
      const std::complex<double> window = weights.dot(waves(i));
      const std::complex<double> share = sharp ? window : std::norm(window);
      sum += share;
      moment += share * place(i);
    }
    middle = (moment / sum).real();
  }

  Eigen::Vector3cd weights = Eigen::Vector3cd::Zero();
  double middle;
};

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

ResolvedPeak resolve_peak(const Eigen::MatrixXcd& bins, Shape scan, double noise_floor) {
  Eigen::VectorXcd projections = bins.transpose() * bins.col(kMiddle).conjugate();
  // The middle bin's own noise would pull a weak peak towards it.
  projections[kMiddle] -= noise_floor * static_cast<double>(bins.rows());
  const Vector2 offset = offset_from(projections);
  return {offset, bins * wave_at(offset, scan).conjugate()};
}

void relocate_peaks(const Backend& backend, const Geometry& geometry, const Model& model,
                    double noise, Samples& samples) {
  constexpr double kLeastPower = 12;  // over the noise
  constexpr double kLargestStray =
      0.1;  // of the nine bins' power, beside noise, that is not the peak's
  constexpr double kStrayNoise = 16;
  Samples kept = samples.emptied();
  std::vector<Sample*> owners;

  for (Sample& sample : samples.list) {
    if (!sample.around) continue;
    kept.list.push_back(sample);
    owners.push_back(&sample);
  }
  if (owners.empty()) return;
  const Eigen::MatrixXcd patterns =
      backend.prepare_instrument(kept, Absorption::fitted)->fitted(model);
  for (Index i = 0; i < patterns.cols(); ++i) {
    Sample& sample = *owners[i];
    if (!(patterns.col(i).squaredNorm() > kLeastPower * noise)) continue;
    const Eigen::VectorXcd projections =
        sample.around->transpose() * patterns.col(i).normalized().conjugate();
    const Vector2 offset = offset_from(projections);
    const Eigen::VectorXcd wave = wave_at(offset, geometry.scan);
    const double stray = projections.squaredNorm() - std::norm(wave.dot(projections));
    if (!sample.offset && stray > kLargestStray * projections.squaredNorm() + kStrayNoise * noise)
      continue;
    sample.frequency += geometry.frequency(offset - sample.offset.value_or(Vector2::Zero()));
    sample.offset = offset;
    sample.values = std::make_shared<Eigen::VectorXcd>(*sample.around * wave.conjugate());
  }
  drop_repeats(geometry, samples);
}

FieldHalf take_half(const Sample& sample, Shape scan, int axis, double side) {
  const std::array lengths{scan.rows, scan.columns};
  const Vector2 offset = sample.offset.value_or(Vector2::Zero());
  const HalfWindow window(lengths.at(axis), side, offset[axis], sample.offset.has_value());
  Eigen::VectorXcd weights(9);
  for (Index i = 0; i < 9; ++i) {
    const std::array cell{i / 3, i % 3};
    weights[i] = window.weights[cell.at(axis)] *
                 dirichlet(offset[1 - axis], cell.at(1 - axis) - 1, lengths.at(1 - axis));
  }
  return {*sample.around * weights.normalized().conjugate(), window.middle};
}

}  // namespace assay::ssb
