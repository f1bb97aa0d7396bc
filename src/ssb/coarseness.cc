#include "ssb/coarseness.h"

#include <fmt/format.h>

#include <cmath>

namespace assay::ssb {

std::vector<std::string> coarseness_warnings(const Optics& optics, const Calibration& calibration) {
  const double wavelength = wavelength_A(calibration.voltage_kV);
  const double semiangle = calibration.semiangle_mrad / 1000;
  const double blur_nm =
      std::abs(optics.aberrations["C10_nm"]) + std::abs(optics.aberrations["C12_nm"]);
  std::vector<std::string> warnings;

  const double probe_A = 1.22 * wavelength / semiangle + 20 * blur_nm * semiangle;
  if (calibration.longest_step_A() > probe_A) {
    warnings.push_back(fmt::format(
        "The scan step is larger than the probe, which is about {:.3g} angstroms wide, so aliases "
        "cannot be told apart; a step of {:.2g} angstroms, or a defocus of {:.3g} nm, would do.",
        probe_A, probe_A / 2, calibration.longest_step_A() / (10 * semiangle)));
  }

  // At the frequency of the aperture's radius, the disk's fringes need two pixels each.
  const double finest_mrad = 1000 * wavelength / (20 * blur_nm * semiangle);
  if (calibration.detector_step_mrad > finest_mrad) {
    warnings.push_back(fmt::format(
        "The detector is too coarse for the fringes of this defocus, so fine detail is lost; "
        "pixels of {:.2g} mrad, or a defocus within {:.3g} nm, would do.",
        finest_mrad, blur_nm * finest_mrad / calibration.detector_step_mrad));
  }
  return warnings;
}

}  // namespace assay::ssb
