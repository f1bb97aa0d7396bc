#pragma once

#include <Eigen/LU>

#include <memory>
#include <optional>

#include "assay/stem/scan.h"
#include "stem/clean/disk.h"

namespace assay::stem {

// The amplitude of a probe that was recorded through vacuum. Its outermost pixels are zero.
struct MeasuredAperture {
  Image<float> amplitude;
  Vector2 center;  // in its own pixels
  double reach;    // how far from there its bilinear values are not zero, once the disk is round
};

// `disk` is the scan's. With `recenter`, the probe is moved so that its own disk lies there.
MeasuredAperture measure_aperture(const Image<float>& intensity, const Disk& disk, bool recenter);

// Null unless the settings have a vacuum probe.
std::shared_ptr<const MeasuredAperture> given_aperture(const Settings& settings, const Disk& disk);

// A(u), with u in aperture radii and the detector's own axes, in which the disk has been made
// round.
struct Aperture {
  double width = 0;  // of one pixel, and so of the soft edge that stands in for a measured one
  std::shared_ptr<const MeasuredAperture> measured = {};
  Eigen::Matrix2d make_round = Eigen::Matrix2d::Identity();  // as in Disk

  // From u to an offset on the detector.
  [[nodiscard]] Eigen::Matrix2d to_pixels() const { return make_round.inverse() / width; }

  [[nodiscard]] double reach() const { return measured ? measured->reach * width : 1 + width / 2; }
  [[nodiscard]] double passband() const { return 2 * reach(); }
  [[nodiscard]] double operator()(const Vector2& u) const;
};

}  // namespace assay::stem
