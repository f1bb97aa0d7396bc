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

}  // namespace

Rows summarize(const ssb::Result& result) {
  Rows rows;
  const ssb::Fit& fit = result.fit;
  const ssb::Calibration& calibration = result.calibration;
  rows.emplace_back("Disk", fmt::format("radius {:.2f} px at ({:.2f}, {:.2f}), {:.4g} mrad a pixel",
                                        calibration.disk_radius_px, calibration.center_px[0],
                                        calibration.center_px[1], calibration.detector_step_mrad));
  if (result.settings.clean) {
    rows.emplace_back(
        "Cleaned", fmt::format("{} pixels, {} frames, {:.2f} px of descan", calibration.bad_pixels,
                               calibration.bad_frames, calibration.descan_px));
  }
  rows.emplace_back(
      "Rotation",
      fmt::format("{:.2f}{}°{}{}", fit.rotation_deg, error_of(fit, "rotation_deg"),
                  fit.transposed ? ", transposed" : "",
                  fit.rotation_resolved || fit.options.rotation_deg ? "" : ", or 180° from that"));
  add_aberrations(fit, rows);
  rows.emplace_back("Trusted order",
                    fmt::format("{} (signal z = {:.1f})", fit.trusted_order, fit.signal_z));
  rows.emplace_back("Image", fmt::format("{} x {} pixels of {:.4g} Å ({}x)",
                                         result.phase.shape.rows, result.phase.shape.columns,
                                         result.pixel_size_A, result.upsampling_factor));
  if (const auto resolution = result.rings.resolution_A) {
    rows.emplace_back("Resolution", fmt::format("{:.2f} Å", *resolution));
  }
  return rows;
}

}  // namespace assay::jobs
