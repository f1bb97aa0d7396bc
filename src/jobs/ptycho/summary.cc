#include <fmt/format.h>

#include <cmath>

#include "assay/jobs/ptycho.h"
#include "jobs/describe.h"

namespace assay::jobs {

Rows summarize(const ptycho::Result& result) {
  constexpr double kShownStrain = 0.005;
  constexpr double kShownBlur = 0.15;
  const stem::Optics& optics = result.optics;
  Rows rows = describe_disk(result.calibration, result.settings);
  rows.push_back(describe_dose(result.mean_pattern, result.calibration));
  rows.emplace_back("Rotation", fmt::format("{:.2f}°{}{}", optics.rotation_deg,
                                            optics.transposed ? ", transposed" : "",
                                            result.rotation_resolved ? "" : ", or a rival"));
  add_aberrations(optics.aberrations, {}, rows);
  const bool has_depth = result.slices.size() > 1;
  rows.emplace_back(
      "Thickness",
      has_depth ? fmt::format("{:.1f} nm, in a stack of {} slices of {:.2f} nm",
                              result.thickness_nm, result.slices.size(), result.slice_thickness_nm)
                : fmt::format("roughly {:.1f} nm, in one slice", result.thickness_nm));
  if (optics.tilt_mrad != std::array<double, 2>{})
    rows.emplace_back("Tilt",
                      fmt::format("{:.2f}, {:.2f} mrad", optics.tilt_mrad[0], optics.tilt_mrad[1]));
  rows.emplace_back("Probe",
                    result.chosen.contains("free_probe") && result.chosen.at("free_probe") != 0
                        ? fmt::format("free, in {} mode{}", result.probe.size(),
                                      result.probe.size() > 1 ? "s" : "")
                        : "the aperture with these aberrations");
  if (optics.detector_blur_px > kShownBlur)
    rows.emplace_back("Detector blur", fmt::format("{:.2f} px", optics.detector_blur_px));
  if (std::abs(optics.scale_excess) > kShownStrain)
    rows.emplace_back("Scan scale", fmt::format("{:.1f}% off", 100 * optics.scale_excess));
  if (std::hypot(optics.scan_shear[0], optics.scan_shear[1]) > kShownStrain)
    rows.emplace_back("Scan shear", fmt::format("{:.1f}%, {:.1f}%", 100 * optics.scan_shear[0],
                                                100 * optics.scan_shear[1]));
  rows.emplace_back("Passes", fmt::format("{}, {}", result.passes,
                                          result.converged ? "converged" : "not converged"));
  rows.emplace_back("Misfit", fmt::format("{:.3f}, with {:.1f}% of the signal unexplained",
                                          result.misfit, 100 * result.unexplained));
  rows.emplace_back("Image", fmt::format("{} x {} pixels of {:.4g} Å", result.phase.shape.rows,
                                         result.phase.shape.columns, result.pixel_size_A));
  if (result.resolution_A) {
    rows.emplace_back("Resolution", fmt::format("{:.2f} Å", *result.resolution_A));
  } else if (!result.ring_correlation.empty()) {
    rows.emplace_back("Resolution", "none: the two halves agree at no frequency");
  }
  return rows;
}

}  // namespace assay::jobs
