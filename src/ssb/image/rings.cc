#include "ssb/image/rings.h"

#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

// Removing descan, and a detector's blur, share noise between neighbouring pixels.
constexpr double kCheckerSide_px = 4;
constexpr double kLeastCorrelation = 1.0 / 7;
constexpr double kLeastSigmas = 4;

}  // namespace

std::array<std::vector<Index>, 2> split_pixels(const Pixels& pixels) {
  std::array<std::vector<Index>, 2> halves;
  const Eigen::Matrix2d to_squares = pixels.aperture.to_pixels() / kCheckerSide_px;
  for (Index i = 0; i < std::ssize(pixels.positions); ++i) {
    const Vector2 square = to_squares * pixels.positions[i];
    halves.at(std::lround(square.array().floor().sum()) & 1).push_back(i);
  }
  return halves;
}

RingCorrelation correlate_rings(const Imaging& job, const FineSpectrum& a, const FineSpectrum& b) {
  const double pitch = job.geometry.frequency_steps.colwise().norm().maxCoeff();
  const double highest =
      std::min({2.0, static_cast<double>(a.shape.rows) / 2 / job.geometry.bins_per_radius(0),
                static_cast<double>(a.shape.columns) / 2 / job.geometry.bins_per_radius(1)});
  const auto count = static_cast<Index>(highest / pitch + 1e-9);
  Eigen::ArrayXXd sums = Eigen::ArrayXXd::Zero(4, count + 1);
  constexpr Index kRowsInTask = 32;
  job.context.fold_in_order(
      divide_up(a.shape.rows, kRowsInTask),
      [&](Index task) {
        Eigen::ArrayXXd part = Eigen::ArrayXXd::Zero(4, count + 1);
        for (Index row = task * kRowsInTask; row < std::min((task + 1) * kRowsInTask, a.shape.rows);
             ++row) {
          for (Index column = 0; column < a.shape.columns; ++column) {
            const auto ring =
                static_cast<Index>(std::nearbyint(job.frequency(row, column).norm() / pitch));
            if (ring > count) continue;
            const std::complex<double> x = a(row, column);
            const std::complex<double> y = b(row, column);
            part.col(ring) += Eigen::Array4d(x.real() * y.real() + x.imag() * y.imag(),
                                             std::norm(x), std::norm(y), 1);
          }
        }
        return part;
      },
      [&](Index, const Eigen::ArrayXXd& part) { sums += part; });
  RingCorrelation rings;
  for (Index ring = 1; ring <= count; ++ring) {
    const double scale = std::sqrt(sums(1, ring) * sums(2, ring));
    const double correlation = scale > 0 ? sums(0, ring) / scale : 0;
    rings.frequency_inv_A.push_back(static_cast<double>(ring) * pitch * job.aperture_radius);
    rings.correlation.push_back(correlation);
    // The last ring to pass counts, not the first to fail: a crystal has empty rings between peaks.
    if (correlation >= std::max(kLeastCorrelation, kLeastSigmas / std::sqrt(sums(3, ring)))) {
      rings.resolution_A = 1 / rings.frequency_inv_A.back();
    }
  }
  return rings;
}

}  // namespace assay::ssb
