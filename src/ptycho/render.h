#pragma once

#include "ptycho/course.h"

// From an estimate to what users are given.
namespace assay::ptycho {

// The axes and pixels of a result's images.
class Picture {
 public:
  Picture(const Workshop& shop, const Estimate& estimate);

  [[nodiscard]] double pixel_A() const { return pixel_ * period_A_; }
  [[nodiscard]] const Eigen::Matrix2d& axes() const { return axes_; }

  // Any plane of the estimate's specimen.
  [[nodiscard]] Image<float> of(const Image<float>& plane) const;
  [[nodiscard]] Image<float> positions() const;
  [[nodiscard]] std::vector<Image<std::complex<float>>> probe() const;

 private:
  Fitter& fitter_;
  const Estimate& estimate_;
  Model model_;
  double period_A_;
  double pixel_;
  Eigen::Matrix2d axes_;  // the directions of the rows' and the columns' indices
  Shape shape_;
};

// Fills the images, the optics and the thickness.
void render(const Workshop& shop, const Estimate& estimate, Result& result);

}  // namespace assay::ptycho
