#pragma once

#include <Eigen/Core>

#include <span>
#include <vector>

#include "assay/core/image.h"
#include "stem/clean/disk.h"

// Finding what is wrong with a measured scan.
namespace assay::stem {

// Each frame's intensity and centre of mass over the stored pixels, above a flat background.
struct FrameMoments {
  Shape scan;
  double background = 0;  // what has been taken from each total
  std::vector<double> totals;
  std::vector<Vector2> centers;  // NaN for a frame with no intensity
};

// The disk's drift across the detector: a plane over the scan.
struct Descan {
  Vector2 origin{0, 0};                             // the scan position with no drift
  Eigen::Matrix2d slope = Eigen::Matrix2d::Zero();  // pixels for each scan step

  [[nodiscard]] bool active() const { return !slope.isZero(0); }
  [[nodiscard]] Vector2 at(Index row, Index column) const {
    return slope * (point(row, column) - origin);
  }
  [[nodiscard]] double largest_shift(Shape scan) const;
};

// Sets the hot and dead pixels of `sum`, a sum of frames, to NaN.
void mark_bad_pixels(Image<double>& sum);

// Points each stored pixel that is NaN in `sum` at a typical neighbour's slot, so that centres of
// mass and interpolation have something good to read.
void borrow_neighbours(const Image<double>& sum, Image<Index>& slots);

// The positions of empty frames, overexposed frames and flyback columns, in order.
std::vector<Index> find_bad_frames(const FrameMoments& moments);

// Zero unless the drift passes a tenth of a pixel by more than its own noise.
Descan fit_descan(const FrameMoments& moments, std::span<const Index> bad_frames);

}  // namespace assay::stem
