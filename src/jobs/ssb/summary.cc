#include <fmt/core.h>

#include <cmath>

#include "assay/jobs/ssb.h"

namespace assay::jobs {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

// The standard error to put after a value, if it has one.
std::string error_of(const ssb::Fit& fit, std::string_view name, double unit = 1) {
  const auto found = fit.errors.find(std::string(name));
  if (found == fit.errors.end()) return {};
  const double error = found->second / unit;
  return error < 10 ? fmt::format(" ± {:.2g}", error) : fmt::format(" ± {:.0f}", error);
}

void add_aberrations(const ssb::Fit& fit, Rows& rows) {
  const auto& names = ssb::Aberrations::kNames;
  const auto& values = fit.aberrations.values;
  rows.emplace_back("Defocus (-C10)", fmt::format("{:.2f} nm", 0 - values[0]));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool higher_order = i > 2;
    if (!names[i].starts_with('C') || (higher_order && values[i] == 0)) continue;
    const double size = std::abs(values[i]);
    const auto [unit, nm] = size >= 1e6   ? std::pair{"mm", 1e6}
                            : size >= 1e3 ? std::pair{"µm", 1e3}
                                          : std::pair{"nm", 1.0};
    std::string text =
        fmt::format("{:.2f}{} {}", values[i] / nm, error_of(fit, names[i], nm), unit);
    if (names[i][2] != '0')
      text += fmt::format(" at {:.1f}{}°", values[i + 1], error_of(fit, names[i + 1]));
    rows.emplace_back(names[i].substr(0, 3), text);
  }
  if (fit.depth_spread_nm == 0) return;
  rows.emplace_back("Tilt", fmt::format("{:.2f}{}, {:.2f}{} mrad", fit.tilt_mrad[0],
                                        error_of(fit, "tilt_row_mrad"), fit.tilt_mrad[1],
                                        error_of(fit, "tilt_column_mrad")));
  rows.emplace_back("Depth spread", fmt::format("{:.2f}{} nm", fit.depth_spread_nm,
                                                error_of(fit, "depth_spread_nm")));
}

// The terms beside the aberrations and the depth, where the data need them.
void add_instrument(const ssb::Fit& fit, Rows& rows) {
  const auto add = [&](const char* label, std::string_view name, double value,
                       std::string_view unit) {
    if (value != 0)
      rows.emplace_back(label, fmt::format("{:.2f}{}{}", value, error_of(fit, name), unit));
  };
  add("Focal spread", "focal_spread_nm", fit.focal_spread_nm, " nm");
  add("Detector blur", "detector_blur_px", fit.detector_blur_px, " px");
  add("Amplitude loss", "amplitude_contrast", fit.amplitude_contrast,
      " for each radian, by absorption or strong scattering");
  const auto percent = [&](double share, std::string_view name) {
    return fmt::format("{:.1f}{}%", 100 * share, error_of(fit, name, 0.01));
  };
  if (fit.scale_excess != 0)
    rows.emplace_back("Scan scale", percent(fit.scale_excess, "scale_excess") + " off");
  if (fit.scan_shear != std::array<double, 2>{}) {
    rows.emplace_back("Scan shear", percent(fit.scan_shear[0], "scan_shear_row") + ", " +
                                        percent(fit.scan_shear[1], "scan_shear_column"));
  }
  if (fit.defocus_slope != std::array<double, 2>{}) {
    rows.emplace_back("C10 slope",
                      fmt::format("{:.2f}{}, {:.2f}{} nm a nm", fit.defocus_slope[0],
                                  error_of(fit, "defocus_slope_row"), fit.defocus_slope[1],
                                  error_of(fit, "defocus_slope_column")));
  }
}

void add_detector(const ssb::Calibration& calibration, Rows& rows) {
  if (calibration.ellipticity != 0) {
    rows.emplace_back(
        "Oval", fmt::format("{:.2f} ± {:.2f}% longer at {:.1f}°", 100 * calibration.ellipticity,
                            100 * calibration.ellipticity_error, calibration.ellipse_azimuth_deg));
  }
  if (calibration.dark_offset != 0)
    rows.emplace_back("Dark offset", fmt::format("{:.3g} counts", calibration.dark_offset));
}

}  // namespace

Rows summarize(const ssb::Result& result) {
  Rows rows;
  const ssb::Fit& fit = result.fit;
  const ssb::Calibration& calibration = result.calibration;
  rows.emplace_back("Disk", fmt::format("radius {:.2f} px at ({:.2f}, {:.2f}), {:.4g} mrad a pixel",
                                        calibration.disk_radius_px, calibration.center_px[0],
                                        calibration.center_px[1], calibration.detector_step_mrad));
  add_detector(calibration, rows);
  if (result.settings.clean) {
    rows.emplace_back(
        "Cleaned", fmt::format("{} pixels, {} frames, {:.2f} px of descan", calibration.bad_pixels,
                               calibration.bad_frames, calibration.descan_px));
  }
  const bool has_other_rivals =
      fit.rivals.contains("agreement") && fit.rivals.at("agreement").size() > 1;
  rows.emplace_back("Rotation",
                    fmt::format("{:.2f}{}°{}{}", fit.rotation_deg, error_of(fit, "rotation_deg"),
                                fit.transposed ? ", transposed" : "",
                                fit.rotation_resolved || fit.options.rotation_deg ? ""
                                : has_other_rivals                                ? ", or a rival"
                                                   : ", or 180° from that"));
  add_aberrations(fit, rows);
  add_instrument(fit, rows);
  rows.emplace_back("Trusted order",
                    fmt::format("{} (signal z = {:.1f})", fit.trusted_order, fit.signal_z));
  rows.emplace_back("Image", fmt::format("{} x {} pixels of {:.4g} Å ({}x)",
                                         result.phase.shape.rows, result.phase.shape.columns,
                                         result.pixel_size_A, result.upsampling_factor));
  if (const auto band = result.quantitative_band_inv_A) {
    rows.emplace_back("True radians", fmt::format("from {:.2g} to {:.2g} cycles an ångström",
                                                  (*band)[0], (*band)[1]));
  } else if (result.image_options.method == ssb::Method::phase && !result.image_options.damping) {
    rows.emplace_back("True radians", "at no frequency for certain");
  }
  if (const auto resolution = result.rings.resolution_A) {
    rows.emplace_back("Resolution", fmt::format("{:.2f} Å", *resolution));
  }
  return rows;
}

}  // namespace assay::jobs
