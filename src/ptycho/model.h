#pragma once

#include <span>
#include <vector>

#include "ptycho/detector.h"
#include "ptycho/estimate.h"
#include "ptycho/raster.h"

namespace assay::ptycho {

// What does not change while a scan is fitted.
struct Setup {
  const stem::KnownScan& scan;
  Detector detector;
  Raster raster;
};

// The frequencies at which a probe may have power: the disk, and a little more.
struct Pupil {
  std::vector<Index> frequencies;  // row-major in the window
  Eigen::Matrix2Xd angles;         // in semiangles
  Eigen::VectorXd aperture;
  Eigen::Matrix<double, stem::kCoefficients, Eigen::Dynamic> basis;
};

// The loss's gradient by all of an estimate but its specimen.
struct Slopes {
  Numbers numbers{};
  std::vector<std::vector<Complex>> modes;
  std::vector<Vector2> positions;  // of each visit
};

// For a position whose place on the raster is `place`.
void add_affine_slopes(const Vector2& place, const Vector2& by_position, Numbers& slopes);

// Turns estimates that share a window and axes into scenes, and the scenes' gradients back.
class Model {
 public:
  Model(const Setup& setup, const Estimate& estimate);

  [[nodiscard]] bool suits(const Estimate& estimate) const;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Pupil& pupil() const { return pupil_; }
  [[nodiscard]] const Likelihood& likelihood() const { return likelihood_; }
  // From a displacement to one in the specimen's pixels.
  [[nodiscard]] const Eigen::Matrix2d& to_pixels() const { return to_pixels_; }

  [[nodiscard]] Vector2 position(const Estimate& estimate, Index frame) const;
  [[nodiscard]] std::vector<Visit> visits(const Estimate& estimate,
                                          std::span<const Index> frames) const;
  // It refers to the estimate's specimen.
  [[nodiscard]] Scene scene(const Estimate& estimate) const;

  [[nodiscard]] Slopes slopes(const Estimate& estimate, const Scene& scene,
                              std::span<const Visit> visits, const Evaluation& found,
                              bool by_propagator) const;

 private:
  [[nodiscard]] Vector2 angle(Index row, Index column) const {
    return to_angle_ * (stem::point(row, column) - layout_.axis);
  }
  [[nodiscard]] Eigen::VectorXcd aberrated_wave(const Estimate& estimate) const;
  [[nodiscard]] Image<Complex> propagator(const Estimate& estimate) const;

  const Setup& setup_;
  double rotation_;
  bool transposed_;
  Layout layout_;
  Eigen::Matrix2d to_angle_;
  Eigen::Matrix2d to_pixels_;
  Pupil pupil_;
  Likelihood likelihood_;
  double amplitude_;  // of a probe with no gain, which then has the mean pattern's electrons
};

}  // namespace assay::ptycho
