#pragma once

#include <cstdint>
#include <vector>

#include "stem/calibration/known_scan.h"

namespace assay::ptycho {

// Some of the scan's positions. Bad frames are in none of its lists.
struct Area {
  std::vector<Index> frames;    // all of them, in rising order
  std::vector<Index> fitted;    // this and the next follow a curve that keeps neighbours together
  std::vector<Index> held_out;  // no part of the specimen or the probe is ever fitted to these
  double radius = 0;            // the rms distance from its middle
  stem::Vector2 middle{0, 0};

  // It does not grow with a large scan, so neither does the cost of stepping the whole specimen.
  [[nodiscard]] Index count_batches() const;

  // Each takes one at random from every run of `count_batches`, so it covers the area evenly.
  [[nodiscard]] std::vector<Index> batch(Index pass, Index number) const;
};

// The scan's positions as they were meant to be, from its middle, in periods of the aperture's
// radius.
class Raster {
 public:
  // The halves share no fitted pattern, and are otherwise like the whole.
  enum class Part { small, patch, whole, even, odd };

  explicit Raster(const stem::KnownScan& scan);

  [[nodiscard]] const Area& area(Part part) const { return areas_.at(static_cast<int>(part)); }
  [[nodiscard]] stem::Vector2 place(Index frame) const;
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] const Eigen::Matrix2d& steps() const { return steps_; }

 private:
  Shape shape_;
  Eigen::Matrix2d steps_;
  std::array<Area, 5> areas_;
};

}  // namespace assay::ptycho
