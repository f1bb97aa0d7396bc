#include "stem/clean/scan_shape.h"

#include <Eigen/Cholesky>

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
constexpr double kOverMedian = 8;              // noise gets there once in 60,000
constexpr double kFewestFrequencies = 6;
constexpr double kLeastGradientShare = 0.7;
constexpr double kLeastLead = 0.05;
constexpr double kLeastSeam = 1.8;

// The share of the power clear of the noise that is a gradient, at the best rotation and
// handedness.
double gradient_share(const std::vector<std::complex<double>>& centers, Shape shape,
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
  const double threshold = kOverMedian * median(powers.values);
  std::array<std::complex<double>, 2> by_handedness{};
  double total = 0;
  double count = 0;
  for (Index row = 1; row <= powers.shape.rows; ++row) {
    for (Index column = 1; column <= powers.shape.columns; ++column) {
      if (!(powers(row - 1, column - 1) > threshold)) continue;
      const std::complex<double> q(
          static_cast<double>(signed_frequency(row, shape.rows)) / static_cast<double>(shape.rows) /
              aspect,
          static_cast<double>(column) / static_cast<double>(shape.columns));
      // For a gradient, this product turns twice as fast as q does.
      const std::complex<double> product = 2.0 * field(row, column) * mirror(row, column);
      by_handedness[0] += product * std::conj(q) / q;
      by_handedness[1] += product * q / std::conj(q);
      total += powers(row - 1, column - 1);
      ++count;
    }
  }
  if (count < kFewestFrequencies) return 0;
  return std::max(std::abs(by_handedness[0]), std::abs(by_handedness[1])) / total;
}

// The power of what the frames before each one do not predict of it. It is high where a row begins.
std::vector<double> surprises(const std::vector<std::complex<double>>& centers) {
  constexpr Index kLags = 8;
  const Index count = std::min(std::ssize(centers), kMostFrames);
  const auto before = [&](Index i) { return Eigen::VectorXcd::Map(&centers[i - kLags], kLags); };
  Eigen::MatrixXcd normal = Eigen::MatrixXcd::Identity(kLags, kLags) * 1e-20;
  Eigen::VectorXcd sums = Eigen::VectorXcd::Zero(kLags);
  for (Index i = kLags; i < count; ++i) {
    normal += before(i).lazyProduct(before(i).adjoint());
    sums += before(i) * std::conj(centers[i]);
  }
  const Eigen::VectorXcd weights = normal.ldlt().solve(sums);
  std::vector<double> powers(count);
  for (Index i = kLags; i < count; ++i) powers[i] = std::norm(centers[i] - weights.dot(before(i)));
  return powers;
}

bool rows_begin_as_in(Shape shape, Shape own, const std::vector<double>& powers) {
  const auto mean_where = [&](const auto& counts) {
    double sum = 0;
    double count = 0;
    for (Index i = kShortestSide; i < std::ssize(powers); ++i) {
      sum += counts(i) ? powers[i] : 0;
      count += counts(i) ? 1 : 0;
    }
    return sum / std::max(count, 1.0);
  };
  const double usual = mean_where([](Index) { return true; });
  const double at_own =
      mean_where([&](Index i) { return i % own.columns == 0 && i % shape.columns != 0; });
  return mean_where([&](Index i) { return i % shape.columns == 0; }) >
         kLeastSeam * std::max(usual, at_own);
}

}  // namespace

std::optional<Shape> find_likelier_shape(const FrameMoments& moments,
                                         std::span<const Index> bad_frames, double aspect) {
  const Index frames = moments.scan.size();
  std::vector<std::complex<double>> centers(frames);
  std::vector<Index> good;
  std::complex<double> sum;
  for (Index i = 0; i < frames; ++i) {
    if (!moments.centers[i].allFinite() || std::ranges::binary_search(bad_frames, i)) continue;
    sum += centers[i] = {moments.centers[i][0], moments.centers[i][1]};
    good.push_back(i);
  }
  for (const Index i : good) centers[i] -= sum / static_cast<double>(good.size());

  const auto plausible = [](Shape shape) {
    const auto [shorter, longer] = std::minmax(shape.rows, shape.columns);
    return shorter >= kShortestSide && longer <= kLongestAspect * shorter;
  };
  const std::vector<double> powers = surprises(centers);
  std::optional<double> to_beat;
  std::optional<Shape> best;
  for (Index columns = kShortestSide; columns <= frames / kShortestSide; ++columns) {
    const Shape shape{frames / columns, columns};
    if (shape.size() != frames || shape == moments.scan || !plausible(shape) ||
        !rows_begin_as_in(shape, moments.scan, powers))
      continue;
    if (!to_beat) {
      const double own =
          plausible(moments.scan) ? gradient_share(centers, moments.scan, aspect) : 0;
      to_beat = std::max(kLeastGradientShare, own + kLeastLead);
    }
    if (const double share = gradient_share(centers, shape, aspect); share > *to_beat) {
      to_beat = share;
      best = shape;
    }
  }
  return best;
}

}  // namespace assay::stem
