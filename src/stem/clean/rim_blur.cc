#include "stem/clean/rim_blur.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/numbers.h"
#include "stem/optics/blur.h"

namespace assay::stem {
namespace {

constexpr double kRimBand_px = 6;
constexpr Index kMostRimPixels = 600;
constexpr std::size_t kFewestRimPixels = 20;

// What the specimen's own scattering can add to the variance, alone and for each part of it.
constexpr double kVarianceDoubt = 0.02;
constexpr double kRelativeVarianceDoubt = 0.04;

using ByDistance = Eigen::Matrix<double, kBlurReach + 1, kBlurReach + 1>;

// The sharp disk around one pixel, summed by the distance along each axis.
struct RimPixel {
  double level;
  double depth;
  ByDistance lit = ByDistance::Zero();
  ByDistance on_edge = ByDistance::Zero();  // how that changes with the radius
};

std::vector<RimPixel> rim_pixels(const CleanScan& scan) {
  const Disk& disk = scan.illuminated;
  const auto depth_of = [&](Index row, Index column) {
    return disk.radius - disk.offset(row, column).norm();
  };
  std::vector<DiskPixel> band = scan.pixels;
  std::erase_if(band, [&](const DiskPixel& pixel) {
    return depth_of(pixel.row, pixel.column) > kRimBand_px;
  });
  const Index count = std::min(kMostRimPixels, std::ssize(band));
  std::vector<RimPixel> pixels;
  for (Index i = 0; i < count; ++i) {
    const auto [row, column, mean] = band[i * std::ssize(band) / count];
    RimPixel pixel{(mean - scan.dark_offset) / scan.level, depth_of(row, column)};
    for (Index down = -kBlurReach; down <= kBlurReach; ++down) {
      for (Index right = -kBlurReach; right <= kBlurReach; ++right) {
        const double depth = depth_of(row + down, column + right);
        pixel.lit(std::abs(down), std::abs(right)) += std::clamp(depth + 0.5, 0.0, 1.0);
        pixel.on_edge(std::abs(down), std::abs(right)) += std::abs(depth) < 0.5 ? 1 : 0;
      }
    }
    pixels.push_back(pixel);
  }
  return pixels;
}

}  // namespace

// Gauss-Newton steps. The disk's height, its shading and its radius are fitted beside the variance.
RimBlur measure_rim_blur(const CleanScan& scan) {
  const std::vector<RimPixel> pixels = rim_pixels(scan);
  if (pixels.size() < kFewestRimPixels) return {};
  double variance = 0.2;
  double error = 0;
  for (int round = 0; round < 8; ++round) {
    const Blur blur(variance);
    const Eigen::Vector<double, kBlurReach + 1> taps(blur.taps.data());
    const Eigen::Vector<double, kBlurReach + 1> slopes(blur.slopes.data());
    Eigen::Matrix4d normal = 1e-9 * Eigen::Matrix4d::Identity();
    Eigen::Vector4d sums = Eigen::Vector4d::Zero();
    double squares = 0;
    for (const RimPixel& pixel : pixels) {
      const double lit = taps.dot(pixel.lit * taps);
      const Eigen::Vector4d terms(lit, lit * pixel.depth, taps.dot(pixel.on_edge * taps),
                                  slopes.dot(pixel.lit * taps) + taps.dot(pixel.lit * slopes));
      normal += terms * terms.transpose();
      sums += terms * pixel.level;
      squares += square(pixel.level);
    }
    // The area has measured the radius to about this many pixels.
    constexpr double kRadiusDoubt = 0.03;
    const double scatter = std::max(1e-12, squares - sums.dot(normal.inverse() * sums)) /
                           static_cast<double>(pixels.size() - 4);
    normal(2, 2) += scatter / square(kRadiusDoubt);
    const Eigen::Matrix4d inverse = normal.inverse();
    const Eigen::Vector4d fitted = inverse * sums;
    if (!(fitted[0] > 0)) return {};
    variance = std::clamp(variance + fitted[3] / fitted[0], -0.3, square(kWidestBlur_px));
    error = std::sqrt(scatter * inverse(3, 3)) / fitted[0];
  }
  error = std::hypot(error, kVarianceDoubt + kRelativeVarianceDoubt * std::max(0.0, variance));
  const double bound = std::sqrt(std::max(0.0, variance) + 2 * error);
  if (!(variance > 3 * error)) return {0, 0, std::isfinite(bound) ? bound : 0};
  return {std::sqrt(variance), error / (2 * std::sqrt(variance)), bound};
}

}  // namespace assay::stem
