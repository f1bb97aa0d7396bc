#pragma once

#include <Eigen/Core>

#include <complex>
#include <vector>

#include "assay/simulate/simulate.h"

// The simulator's optics. They are written apart from the engines', so that each checks the other.
namespace assay::simulate {

// Lengths are in angstroms and angles in radians.
class Microscope {
 public:
  explicit Microscope(const Options& options);

  // The lens's phase error for a ray at `angle`, in the scan's axes.
  [[nodiscard]] double phase_error(const Eigen::Vector2d& angle) const;

  // How far from the axis the most aberrated ray lands, from nearly anywhere in the source.
  [[nodiscard]] double probe_radius() const;

  double lorentz_factor;
  double wavelength;
  double semiangle;
  double disk_radius_px;
  Eigen::Vector2d center_px;
  double source_rms;
  double focal_spread;
  double elongation;                 // the disk's long half axis, over its radius
  Eigen::Matrix2d make_round;        // takes the disk to a circle of the same area
  Eigen::Matrix2d detector_to_scan;  // of angles; it includes `make_round`

  struct Term {
    int order;
    int symmetry;
    double magnitude;
    double azimuth;
    std::complex<double> unwinding;  // exp(-i symmetry azimuth)
  };
  std::vector<Term> terms;
};

}  // namespace assay::simulate
