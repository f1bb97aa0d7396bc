#pragma once

#include "assay/jobs/handover.h"
#include "stem/optics/model.h"

namespace assay::jobs {

// Where a probe is drawn.
struct ProbeGrid {
  Shape shape;
  double step_mrad;         // between its angles
  Eigen::Matrix2d to_scan;  // from its axes
  bool centred = true;      // or else with the probe in its corners
  double power = 1;         // the sum of all squares

  [[nodiscard]] std::array<double, 2> pixel_size_A(double voltage_kV) const;
};

// Each mode, where the beam enters. `optics` are those of that plane.
Array draw_probe(const Experiment& experiment, const stem::Optics& optics, const ProbeGrid& grid);

// From a scan position's indices to its place, with the fitted scale and shear.
Eigen::Matrix2d fitted_steps(const Experiment& experiment);

// A column for each frame, in angstroms from the first and in the scan's axes.
Eigen::Matrix2Xd fitted_positions(const Experiment& experiment);

}  // namespace assay::jobs
