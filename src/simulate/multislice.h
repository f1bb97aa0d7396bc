#pragma once

#include <complex>
#include <vector>

#include "core/fft.h"
#include "simulate/microscope.h"
#include "simulate/potential.h"

namespace assay::simulate {

// The window that follows the probe. It lies in the detector's axes, so that patterns need no
// resampling: the specimen and the scan are turned instead.
struct Window {
  Window(const Options& options, const Microscope& microscope);

  Index oversampling;  // frequencies to a detector pixel; more than one when the probe is wide
  Index side;
  double pixel;
};

class Multislice {
 public:
  Multislice(Microscope microscope, const Window& window, Slices slices, Shape detector);

  // The fraction of the beam on each detector pixel, with the probe at `position` from the scan's
  // middle and the disk moved by `drift_px`.
  [[nodiscard]] Image<float> pattern(const Eigen::Vector2d& position,
                                     const Eigen::Vector2d& drift_px) const;

 private:
  using Complex = std::complex<float>;

  struct Ray {
    Index row;  // signed frequency indices
    Index column;
    Complex amplitude;
  };

  struct Probe {
    std::vector<Ray> rays;
    Eigen::MatrixXf modes;  // a row for each ray
  };

  [[nodiscard]] Eigen::Vector2d axis_index(const Eigen::Vector2d& drift_px) const;
  [[nodiscard]] Probe form_probe(const Eigen::Vector2d& axis) const;
  [[nodiscard]] std::vector<Complex> propagator(const Eigen::Vector2d& axis) const;
  // Half of a 2D transform, whose rows are then multiplied by any `factors`. Columns past the
  // frequency `reach` are empty or unwanted, and give zeros.
  void columns_to_rows(const Fft<float>& strip, Index reach, Complex* from, Complex* to,
                       const Complex* factors = nullptr, Index factor_stride = 0) const;
  void detect(const Complex* wave, Image<float>& pattern) const;  // adds to it

  Microscope microscope_;
  Window window_;
  Slices slices_;
  Shape detector_;
  Index stride_;
  Fft<float> to_real_space_;
  Fft<float> to_frequencies_;
  Probe steady_probe_;
  std::vector<Complex> steady_propagator_;
};

}  // namespace assay::simulate
