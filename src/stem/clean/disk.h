#pragma once

#include <Eigen/Core>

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

inline constexpr double kSmallestDiskRadius = 3;

// The bright-field disk of a mean pattern, to a fraction of a pixel, if there is one. NaN marks a
// missing pixel. `smear` is how far descan has spread the rim each way.
std::optional<Circle> find_disk(Image<double> pattern, double smear);

}  // namespace assay::stem
