#include "stem/optics/aperture.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/numbers.h"
#include "core/reject.h"
#include "stem/clean/selection.h"

namespace assay::stem {
namespace {

// The square root would turn faint noise around the disk into a wide skirt.
constexpr double kFarthest = 1.25;  // in disk radii
constexpr double kFaintest = 0.02;  // of the plateau
constexpr double kPlateauQuantile = 0.75;
constexpr double kVacuumRadiusMismatch = 0.1;

}  // namespace

MeasuredAperture measure_aperture(const Image<float>& intensity, const Disk& disk, bool recenter) {
  Disk own = disk;
  if (const auto found = find_disk(Image<double>(intensity), 0)) {
    if (std::abs(found->radius / disk.radius - 1) > kVacuumRadiusMismatch) {
      reject("The vacuum probe's disk has a radius of {:.1f} pixels, but the scan's has {:.1f}.",
             found->radius, disk.radius);
    }
    if (recenter) own.center = found->center;
  }
  const Disk kept{own.center, kFarthest * own.radius + 1, own.make_round};
  const auto [rows, columns] = intensity.shape;
  std::vector<double> inside;
  std::vector<double> outside;
  for (Index i = 0; i < intensity.shape.size(); ++i) {
    if (own.contains(i / columns, i % columns)) inside.push_back(intensity.values[i]);
    if (!kept.contains(i / columns, i % columns)) outside.push_back(intensity.values[i]);
  }
  const double dark = outside.empty() ? 0 : median(outside);
  const double plateau = inside.empty() ? 0 : quantile(inside, kPlateauQuantile) - dark;
  if (!(plateau > 0)) reject("The vacuum probe is dark where the scan's disk is.");

  MeasuredAperture aperture{Image<float>({rows + 4, columns + 4}), own.center + Vector2(2, 2), 0};
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const double share = (intensity(row, column) - dark) / plateau;
      if (share < kFaintest || !kept.contains(row, column)) continue;
      aperture.amplitude(row + 2, column + 2) = static_cast<float>(std::sqrt(share));
      aperture.reach = std::max(
          aperture.reach, own.offset(row, column).norm() + std::sqrt(2 + 2 * own.ellipticity()));
    }
  }
  return aperture;
}

std::shared_ptr<const MeasuredAperture> given_aperture(const Settings& settings, const Disk& disk) {
  if (settings.vacuum_probe.values.empty()) return {};
  return std::make_shared<MeasuredAperture>(
      measure_aperture(bin_image(settings.vacuum_probe, settings.bin), disk, !settings.center_px));
}

double Aperture::operator()(const Vector2& u) const {
  if (!measured) return std::clamp((1 - u.norm()) / width + 0.5, 0.0, 1.0);
  const Image<float>& image = measured->amplitude;
  const Vector2 place = (measured->center + to_pixels() * u)
                            .cwiseMax(0)
                            .cwiseMin(point(image.shape.rows - 2, image.shape.columns - 2));
  const auto row = static_cast<Index>(place[0]);
  const auto column = static_cast<Index>(place[1]);
  const Vector2 part = place - point(row, column);
  const auto along = [&](Index r) {
    return std::lerp(double{image(r, column)}, double{image(r, column + 1)}, part[1]);
  };
  return std::lerp(along(row), along(row + 1), part[0]);
}

}  // namespace assay::stem
