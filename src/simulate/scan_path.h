#pragma once

#include <Eigen/Core>

#include <array>
#include <vector>

#include "assay/simulate/simulate.h"

namespace assay::simulate {

// Where the probe really meets the specimen, in angstroms from the scan's middle.
class ScanPath {
 public:
  explicit ScanPath(const Options& options);

  [[nodiscard]] Eigen::Vector2d position(Index frame) const;
  [[nodiscard]] Eigen::Vector2d descan_px(Index frame) const;

  // From where the first position is meant to be.
  [[nodiscard]] Eigen::Vector2d middle() const { return step_ * span_ / 2; }

  // No position is farther out than this.
  [[nodiscard]] double radius() const;

  // By how much each row is displaced. It is empty without jitter.
  [[nodiscard]] const std::vector<std::array<double, 2>>& row_shifts() const { return shifts_; }

 private:
  [[nodiscard]] Eigen::Array2d steps_from_middle(Index frame) const;

  Shape shape_;
  Eigen::Array2d span_;  // in steps, from the first position to the last
  double step_;
  Eigen::Vector2d drift_;
  Eigen::Array2d descan_px_;
  std::vector<std::array<double, 2>> shifts_;
};

}  // namespace assay::simulate
