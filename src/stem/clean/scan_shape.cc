#include "stem/clean/scan_shape.h"

#include <algorithm>
#include <array>
#include <complex>
#include <vector>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::stem {
namespace {

constexpr Index kShortestSide = 8;
constexpr Index kLongestAspect = 32;
constexpr Index kMostFrames = Index{1} << 16;  // whole rows from the start are enough

// Another shape must lead by this much, and have this share of its power in a gradient. Few scans
// are long and thin, so those need more.
constexpr double kLeadSigmas = 4;
constexpr double kLeadRatio = 1.25;
constexpr double kLeastShare = 0.4;
constexpr double kLeastShareIfThin = 0.75;
constexpr Index kThinAspect = 8;

// Of the centres of mass, with each frequency weighed by how far it stands above the noise.
struct Powers {
  double of_gradient = 0;  // at the best rotation and handedness
  double error = 0;
  double total = 0;
};

Powers measure_powers(const std::vector<std::complex<double>>& centers, Shape shape,
                      double aspect) {
  shape.rows = std::min(shape.rows, std::max(kShortestSide, kMostFrames / shape.columns));
  Image<std::complex<double>> field(shape);
  std::copy_n(centers.begin(), shape.size(), field.values.begin());
  Fft<double>::plane(shape, shape.columns, FftSign::forward)(field.values.data());
  const auto mirror = [&](Index row, Index column) {
    return field(wrap(-row, shape.rows), shape.columns - column);
  };

  // The axes are left out, since descan and the scan's own faults gather there.
  Image<double> powers({shape.rows - 1, (shape.columns - 1) / 2});
  for (Index row = 1; row <= powers.shape.rows; ++row) {
    for (Index column = 1; column <= powers.shape.columns; ++column)
      powers(row - 1, column - 1) = std::norm(field(row, column)) + std::norm(mirror(row, column));
  }
  constexpr double kLowerQuartile = 0.48;  // of such powers of noise, over their mean
  const double noise = quantile(powers.values, 0.25) / kLowerQuartile + 1e-30;
  std::array<std::complex<double>, 2> by_handedness{};
  double total = 0;
  double variance = 0;
  for (Index row = 1; row <= powers.shape.rows; ++row) {
    for (Index column = 1; column <= powers.shape.columns; ++column) {
      const double power = powers(row - 1, column - 1);
      const double weight = power / (power + 2 * noise);
      const std::complex<double> q(
          static_cast<double>(signed_frequency(row, shape.rows)) / static_cast<double>(shape.rows) /
              aspect,
          static_cast<double>(column) / static_cast<double>(shape.columns));
      // For a gradient, this product turns twice as fast as q does.
      const std::complex<double> product = 2 * weight * field(row, column) * mirror(row, column);
      const std::complex<double> turn = q * q / std::norm(q);
      by_handedness[0] += product * std::conj(turn);
      by_handedness[1] += product * turn;
      total += weight * power;
      variance += square(weight) * noise * power / 2;
    }
  }
  const double scale = 1 / square(static_cast<double>(shape.size()));
  return {scale * std::max(std::abs(by_handedness[0]), std::abs(by_handedness[1])),
          scale * std::sqrt(variance), scale * total};
}

// A lattice can look like a gradient in a wrong shape too. But the probe jumps only where a row
// truly ends, and the centre of mass jumps with it.
bool rows_end_as_given(const std::vector<std::complex<double>>& centers, Index given, Index other) {
  constexpr double kJump = 1.5;
  std::array<double, 4> sums{};  // by which of the two shapes start a row there
  std::array<double, 4> counts{};
  for (Index i = 1; i < std::ssize(centers); ++i) {
    const int kind = (i % given == 0 ? 1 : 0) + (i % other == 0 ? 2 : 0);
    sums.at(kind) += std::norm(centers[i] - centers[i - 1]);
    ++counts.at(kind);
  }
  const auto mean = [&](int kind) { return sums.at(kind) / std::max(counts.at(kind), 1.0); };
  return mean(1) > kJump * std::max(mean(0), mean(2));
}

bool is_within(Shape shape, Index aspect) {
  const auto [shorter, longer] = std::minmax(shape.rows, shape.columns);
  return shorter >= kShortestSide && longer <= aspect * shorter;
}

}  // namespace

std::optional<Shape> find_likelier_shape(const FrameMoments& moments,
                                         std::span<const Index> bad_frames, double aspect) {
  const Index frames = moments.scan.size();
  if (!is_within(moments.scan, frames)) return std::nullopt;
  std::vector<std::complex<double>> centers(frames);
  std::vector<Index> good;
  std::complex<double> sum;
  for (Index i = 0; i < frames; ++i) {
    if (!moments.centers[i].allFinite() || std::ranges::binary_search(bad_frames, i)) continue;
    sum += centers[i] = {moments.centers[i][0], moments.centers[i][1]};
    good.push_back(i);
  }
  for (const Index i : good) centers[i] -= sum / static_cast<double>(good.size());

  const double own = measure_powers(centers, moments.scan, aspect).of_gradient;
  double to_beat = kLeadRatio * own;
  std::optional<Shape> best;
  for (Index columns = kShortestSide; columns <= frames / kShortestSide; ++columns) {
    const Shape shape{frames / columns, columns};
    if (shape.size() != frames || shape == moments.scan || !is_within(shape, kLongestAspect))
      continue;
    const auto [of_gradient, error, total] = measure_powers(centers, shape, aspect);
    const double least = is_within(shape, kThinAspect) ? kLeastShare : kLeastShareIfThin;
    if (of_gradient > std::max({to_beat, own + kLeadSigmas * error, least * total}) &&
        !rows_end_as_given(centers, moments.scan.columns, columns)) {
      to_beat = of_gradient;
      best = shape;
    }
  }
  return best;
}

}  // namespace assay::stem
