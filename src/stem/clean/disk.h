#pragma once

#include <Eigen/Core>

#include <cmath>
#include <optional>

#include "assay/core/image.h"

namespace assay::stem {

using Vector2 = Eigen::Vector2d;

inline Vector2 point(Index row, Index column) {
  return {static_cast<double>(row), static_cast<double>(column)};
}

// In detector pixels.
struct Circle {
  Vector2 center{0, 0};
  double radius = 0;

  [[nodiscard]] bool contains(Index row, Index column) const {
    return (point(row, column) - center).squaredNorm() <= radius * radius;
  }
};

// The bright-field disk. Lenses or oblong pixels can make it an ellipse.
struct Disk {
  Vector2 center{0, 0};
  double radius = 0;  // of the circle with its area
  // Turns offsets from the centre into those of that circle. It is symmetric, and keeps areas.
  Eigen::Matrix2d make_round = Eigen::Matrix2d::Identity();
  double ellipticity_error = 0;

  [[nodiscard]] Vector2 offset(Index row, Index column) const {
    return make_round * (point(row, column) - center);
  }
  [[nodiscard]] bool contains(Index row, Index column) const {
    return offset(row, column).squaredNorm() <= radius * radius;
  }

  // The long axis over the short one, less 1.
  [[nodiscard]] double ellipticity() const;
  // Of the long axis, in radians.
  [[nodiscard]] double azimuth() const;
  [[nodiscard]] double long_radius() const { return radius * std::sqrt(1 + ellipticity()); }
};

Eigen::Matrix2d rounding_of(double ellipticity, double azimuth);

inline constexpr double kSmallestDiskRadius = 3;

// The disk of a mean pattern, to a fraction of a pixel, if there is one. It is round unless the rim
// shows otherwise. NaN marks a missing pixel. `smear` is how far descan has spread the rim each
// way.
std::optional<Disk> find_disk(Image<double> pattern, double smear);

}  // namespace assay::stem
