#include "stem/calibration/left_out.h"

#include <fmt/format.h>

namespace assay::stem {

void add_left_out(LeftOut which, const Settings& settings, double ratio, double relative_error,
                  CalibratedScan& scan) {
  Calibration& calibration = scan.calibration;
  const bool step = which == LeftOut::step;
  Settings measured = settings;
  double value = 0;
  if (step) {
    measured.scan_step_A = value = ratio * calibration.scan_step_A;
  } else {
    measured.semiangle_mrad = value = ratio * calibration.semiangle_mrad;
    calibration.detector_step_mrad *= ratio;
  }
  const Calibration given = given_calibration(scan.source, measured);
  calibration.semiangle_mrad = step ? calibration.semiangle_mrad : value;
  calibration.scan_step_A = given.scan_step_A;
  calibration.scan_matrix_A = given.scan_matrix_A;
  scan.warnings.push_back(fmt::format(
      "The {} was not given, and measures {:.4g} {}, to within {:.1f}%.",
      step ? "scan step" : "semiangle", value, step ? "angstroms" : "mrad", 200 * relative_error));
}

void refuse_left_out(LeftOut which, const std::vector<std::string>& warnings) {
  const bool step = which == LeftOut::step;
  FramesInfo info;
  info.warnings = warnings;
  throw InputError(info.with_warnings(
      fmt::format("The data do not record the {}, and it could not be measured from them, so give "
                  "{} ({} in Python).",
                  step ? "scan step" : "semiangle", step ? "--scan-step" : "--semiangle",
                  step ? "scan_step_A" : "semiangle_mrad")));
}

}  // namespace assay::stem
