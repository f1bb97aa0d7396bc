#include <fmt/format.h>

#include "assay/jobs/ssb.h"
#include "jobs/describe.h"

namespace assay::jobs {
namespace {

std::string fitted(const ssb::Fit& fit, std::string_view name, double value) {
  return with_error(value, error_of(fit.errors, name));
}

void add_depth(const ssb::Fit& fit, Rows& rows) {
  if (fit.depth_spread_nm == 0) return;
  rows.emplace_back("Tilt",
                    fmt::format("{}, {} mrad", fitted(fit, "tilt_row_mrad", fit.tilt_mrad[0]),
                                fitted(fit, "tilt_column_mrad", fit.tilt_mrad[1])));
  rows.emplace_back("Depth spread", fitted(fit, "depth_spread_nm", fit.depth_spread_nm) + " nm");
}

// The terms beside the aberrations and the depth, where the data need them.
void add_instrument(const ssb::Fit& fit, Rows& rows) {
  const auto add = [&](const char* label, std::string_view name, double value, const char* unit) {
    if (value != 0) rows.emplace_back(label, fitted(fit, name, value) + unit);
  };
  add("Focal spread", "focal_spread_nm", fit.focal_spread_nm, " nm");
  add("Detector blur", "detector_blur_px", fit.detector_blur_px, " px");
  add("Amplitude loss", "amplitude_contrast", fit.amplitude_contrast,
      " for each radian, by absorption or strong scattering");
  const auto percent = [&](double share, std::string_view name) {
    return with_error(share, error_of(fit.errors, name), 1, 0.01) + "%";
  };
  if (fit.scale_excess != 0)
    rows.emplace_back("Scan scale", percent(fit.scale_excess, "scale_excess") + " off");
  if (fit.scan_shear != std::array<double, 2>{}) {
    rows.emplace_back("Scan shear", percent(fit.scan_shear[0], "scan_shear_row") + ", " +
                                        percent(fit.scan_shear[1], "scan_shear_column"));
  }
  if (fit.defocus_slope != std::array<double, 2>{}) {
    rows.emplace_back(
        "C10 slope",
        fmt::format("{}, {} nm a nm", fitted(fit, "defocus_slope_row", fit.defocus_slope[0]),
                    fitted(fit, "defocus_slope_column", fit.defocus_slope[1])));
  }
}

}  // namespace

Rows summarize(const ssb::Result& result) {
  Rows rows = describe_disk(result.calibration, result.settings);
  rows.push_back(describe_dose(result.mean_pattern, result.calibration));
  const ssb::Fit& fit = result.fit;
  const bool has_other_rivals =
      fit.rivals.contains("agreement") && fit.rivals.at("agreement").size() > 1;
  rows.emplace_back("Rotation",
                    fmt::format("{}°{}{}", fitted(fit, "rotation_deg", fit.rotation_deg),
                                fit.transposed ? ", transposed" : "",
                                fit.rotation_resolved || fit.options.rotation_deg ? ""
                                : has_other_rivals                                ? ", or a rival"
                                                   : ", or 180° from that"));
  add_aberrations(fit.aberrations, fit.errors, rows);
  add_depth(fit, rows);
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
