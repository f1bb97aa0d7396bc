#include <Eigen/LU>

#include <algorithm>
#include <cmath>

#include "stem/clean/faults.h"

namespace assay::stem {
namespace {

constexpr double kHarmlessDrift_px = 0.1;
constexpr double kDriftSigmas = 3;

}  // namespace

double Descan::largest_shift(Shape scan) const {
  return std::max({at(0, 0).norm(), at(0, scan.columns - 1).norm(), at(scan.rows - 1, 0).norm(),
                   at(scan.rows - 1, scan.columns - 1).norm()});
}

Descan fit_descan(const FrameMoments& moments, std::span<const Index> bad_frames) {
  const Shape scan = moments.scan;
  // Scan position, then centre of mass.
  Eigen::Vector4d sum = Eigen::Vector4d::Zero();
  Eigen::Matrix4d products = Eigen::Matrix4d::Zero();
  double count = 0;
  for (Index i = 0; i < scan.size(); ++i) {
    if (!moments.centers[i].allFinite() || std::ranges::binary_search(bad_frames, i)) continue;
    Eigen::Vector4d sample;
    sample << point(i / scan.columns, i % scan.columns), moments.centers[i];
    sum += sample;
    products += sample * sample.transpose();
    ++count;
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

}  // namespace assay::stem
