#include <Eigen/LU>

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "stem/clean/faults.h"

namespace assay::stem {
namespace {

constexpr double kHarmlessDrift_px = 0.1;
constexpr double kDriftSigmas = 3;
constexpr int kRobustRounds = 4;
constexpr double kCauchyWidth = 2;  // squared, over the median square

// No plane, unless the drift is clear. Frames of no weight may have no centre.
Descan fit_plane(const FrameMoments& moments, std::span<const double> weights) {
  const Shape scan = moments.scan;
  // Scan position, then centre of mass.
  Eigen::Vector4d sum = Eigen::Vector4d::Zero();
  Eigen::Matrix4d products = Eigen::Matrix4d::Zero();
  double count = 0;
  for (Index i = 0; i < scan.size(); ++i) {
    if (weights[i] == 0) continue;
    Eigen::Vector4d sample;
    sample << point(i / scan.columns, i % scan.columns), moments.centers[i];
    sum += weights[i] * sample;
    products += weights[i] * sample * sample.transpose();
    count += weights[i];
  }
  if (count < 16) return {};
  const Eigen::Matrix4d scatter = products - sum * sum.transpose() / count;
  if (scatter.topLeftCorner<2, 2>().determinant() < 1) return {};
  const Eigen::Matrix2d inverse = scatter.topLeftCorner<2, 2>().inverse();
  Descan descan{sum.head<2>() / count, scatter.bottomLeftCorner<2, 2>() * inverse};

  const Eigen::Matrix2d residual =
      scatter.bottomRightCorner<2, 2>() - descan.slope * scatter.topRightCorner<2, 2>();
  const Vector2 span = point(scan.rows - 1, scan.columns - 1);
  const double variance = std::max(0.0, residual.trace()) / (count - 3) * span.dot(inverse * span);
  const double drift = 2 * descan.largest_shift(scan);
  return drift > kHarmlessDrift_px + kDriftSigmas * std::sqrt(variance) ? descan : Descan{};
}

}  // namespace

double Descan::largest_shift(Shape scan) const {
  return std::max({at(0, 0).norm(), at(0, scan.columns - 1).norm(), at(scan.rows - 1, 0).norm(),
                   at(scan.rows - 1, scan.columns - 1).norm()});
}

Descan fit_descan(const FrameMoments& moments, std::span<const Index> bad_frames) {
  const Shape scan = moments.scan;
  std::vector<double> weights(scan.size());
  for (Index i = 0; i < scan.size(); ++i)
    weights[i] =
        moments.centers[i].allFinite() && !std::ranges::binary_search(bad_frames, i) ? 1 : 0;
  // A particle draws the beam towards itself, which also makes a slope, but not in the vacuum
  // around it. So frames far from the plane count for less.
  const Descan of_all = fit_plane(moments, weights);
  Descan plane = of_all;
  for (int round = 0; round < kRobustRounds && plane.active(); ++round) {
    std::vector<Index> good;
    std::vector<Vector2> left;
    Vector2 sum = Vector2::Zero();
    double count = 0;
    for (Index i = 0; i < scan.size(); ++i) {
      if (weights[i] == 0) continue;
      good.push_back(i);
      sum += weights[i] *
             left.emplace_back(moments.centers[i] - plane.at(i / scan.columns, i % scan.columns));
      count += weights[i];
    }
    std::vector<double> squares;
    for (const Vector2& each : left) squares.push_back((each - sum / count).squaredNorm());
    const double usual = kCauchyWidth * median(squares) + 1e-12;
    for (std::size_t n = 0; n < good.size(); ++n) weights[good[n]] = usual / (usual + squares[n]);
    plane = fit_plane(moments, weights);
  }
  // Where the two agree, least squares have the less noise.
  const Descan apart{point(scan.rows - 1, scan.columns - 1) / 2, plane.slope - of_all.slope};
  return 2 * apart.largest_shift(scan) > kHarmlessDrift_px ? plane : of_all;
}

}  // namespace assay::stem
