#include "stem/calibration/given.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/reject.h"
#include "stem/clean/disk.h"
#include "stem/fields.h"
#include "stem/optics/blur.h"
#include "stem/optics/model.h"

namespace assay::stem {
namespace {

// Far beyond what any detector samples, and within what single precision can hold as a phase.
constexpr double kLargestEdgePhase = 1e5;
constexpr double kLeastSine = 0.1;  // of the angle between the scan's axes
constexpr double kShortestStep_A = 0.001;
constexpr double kLongestStep_A = 10000;

constexpr double kGuessedSemiangle_mrad = 25;
constexpr double kGuessedProduct = 0.25;  // of the step and the aperture's radius

bool lacks_semiangle(const FramesInfo& source, const Settings& settings) {
  return !settings.semiangle_mrad && !source.semiangle_mrad && !settings.detector_step_mrad &&
         !source.detector_step_mrad && !source.detector_step_inv_A;
}

bool needs_step(const Settings& settings) {
  return !settings.scan_step_A && !settings.scan_matrix_A;
}

void require_calibration(const FramesInfo& source, const Settings& settings) {
  std::vector<std::string_view> missing;
  std::vector<std::string_view> flags;
  std::vector<std::string_view> keywords;
  const auto ask = [&](std::string_view what, std::string_view flag, std::string_view keyword) {
    missing.push_back(what);
    flags.push_back(flag);
    keywords.push_back(keyword);
  };
  if (!settings.voltage_kV && !source.voltage_kV) ask("the voltage", "--voltage", "voltage_kV");
  if (missing.empty() && left_out(source, settings) != LeftOut::nothing) return;
  if (lacks_semiangle(source, settings)) ask("the semiangle", "--semiangle", "semiangle_mrad");
  const bool doubtful = needs_step(settings) && !source.step_doubt.empty();
  if (needs_step(settings) && (doubtful || !source.scan_step_A))
    ask(doubtful ? "a certain scan step" : "the scan step", "--scan-step", "scan_step_A");
  if (missing.empty()) return;
  const std::string_view last = missing.back();
  missing.pop_back();
  reject("The data do not record {}{}{}, so give {} ({} in Python).{}", fmt::join(missing, ", "),
         missing.empty() ? "" : " or ", last, fmt::join(flags, ", "), fmt::join(keywords, ", "),
         doubtful ? " " + source.step_doubt : "");
}

void check_detector(Shape detector, const Settings& settings, double semiangle_mrad) {
  const auto rows = static_cast<double>(detector.rows);
  const auto columns = static_cast<double>(detector.columns);
  if (settings.detector_step_mrad) {
    require_range("detector step", *settings.detector_step_mrad,
                  semiangle_mrad / std::max({rows, columns, kSmallestDiskRadius}),
                  semiangle_mrad / kSmallestDiskRadius, "mrad for this semiangle and detector");
  }
  if (settings.center_px) {
    require_range("disk centre's row", (*settings.center_px)[0], 0, rows - 1);
    require_range("disk centre's column", (*settings.center_px)[1], 0, columns - 1);
  }
}

void set_steps(const FramesInfo& source, const Settings& settings, Calibration& given) {
  if (settings.scan_step_A && settings.scan_matrix_A) {
    reject("Give the scan step or the scan matrix, but not both.");
  }
  const double guess =
      kGuessedProduct / Units(given.voltage_kV, given.semiangle_mrad).aperture_radius();
  const double step = settings.scan_step_A.value_or(source.scan_step_A.value_or(guess));
  const double row_step = settings.scan_step_A ? step : source.row_step_A.value_or(step);
  given.scan_matrix_A = settings.scan_matrix_A.value_or(std::array{row_step, 0.0, 0.0, step});
  const auto [a, b, c, d] = given.scan_matrix_A;
  given.scan_step_A = given.column_step_A();
  // The length of a column of the matrix would hide a step that is negative.
  if (!settings.scan_matrix_A)
    require_range("scan step", step, kShortestStep_A, kLongestStep_A, "angstroms");
  for (const double length : {given.column_step_A(), given.row_step_A()})
    require_range("scan step", length, kShortestStep_A, kLongestStep_A, "angstroms");
  if (std::abs(a * d - b * c) < kLeastSine * given.column_step_A() * given.row_step_A()) {
    reject("The scan matrix makes the rows and columns nearly parallel.");
  }
}

template <typename T>
void check_fits_detector(std::string_view what, const Image<T>& image, Shape detector) {
  const Shape shape = image.shape;
  if (shape != Shape{} && (shape != detector || std::ssize(image.values) != shape.size())) {
    reject("The {} is {} x {}, but the detector is {} x {}.", what, shape.rows, shape.columns,
           detector.rows, detector.columns);
  }
}

Shape check_selection(const FramesInfo& source, const Settings& settings) {
  check_fits_detector("mask", settings.mask, source.detector_shape);
  check_fits_detector("vacuum probe", settings.vacuum_probe, source.detector_shape);
  if (!std::ranges::all_of(settings.vacuum_probe.values,
                           [](float x) { return std::isfinite(x); })) {
    reject("The vacuum probe has a value that is not a finite number.");
  }
  Shape scan = source.resolve_scan_shape(settings.scan_shape);
  if (settings.region) {
    const auto [top, bottom, left, right] = *settings.region;
    if (top < 0 || top >= bottom || bottom > scan.rows || left < 0 || left >= right ||
        right > scan.columns) {
      reject("The region of rows {} to {} and columns {} to {} is not within the scan of {} x {}.",
             top, bottom, left, right, scan.rows, scan.columns);
    }
    scan = {bottom - top, right - left};
  }
  if (settings.taper_px < 0 || settings.taper_px > std::min(scan.rows, scan.columns) / 2) {
    reject("The taper must be from 0 to half the scan's side, not {}.", settings.taper_px);
  }
  return scan;
}

}  // namespace

std::optional<double> recorded_detector_step(const FramesInfo& source, double voltage_kV) {
  if (!source.detector_step_inv_A) return source.detector_step_mrad;
  return 1000 * wavelength_A(voltage_kV) * *source.detector_step_inv_A;
}

LeftOut left_out(const FramesInfo& source, const Settings& settings) {
  if (needs_step(settings) && !source.step_doubt.empty()) return LeftOut::nothing;
  const bool no_step = needs_step(settings) && !source.scan_step_A;
  if (no_step == lacks_semiangle(source, settings)) return LeftOut::nothing;
  return no_step ? LeftOut::step : LeftOut::semiangle;
}

Calibration given_calibration(const FramesInfo& source, const Settings& settings) {
  check_ranges(fields_to_read(settings));
  require_calibration(source, settings);
  Calibration given;
  given.voltage_kV = settings.voltage_kV ? *settings.voltage_kV : *source.voltage_kV;
  require_range("voltage", given.voltage_kV, 1, 3000, "kV");
  const FramesInfo binned = source.binned(settings.bin);
  if (settings.semiangle_mrad || source.semiangle_mrad) {
    given.semiangle_mrad =
        settings.semiangle_mrad ? *settings.semiangle_mrad : *source.semiangle_mrad;
  } else if (lacks_semiangle(source, settings)) {
    given.semiangle_mrad = kGuessedSemiangle_mrad;
  } else {
    const double radius =
        std::max(kSmallestDiskRadius, static_cast<double>(binned.detector_shape.rows) / 4);
    const double step = settings.detector_step_mrad
                            ? *settings.detector_step_mrad
                            : *recorded_detector_step(binned, given.voltage_kV);
    given.semiangle_mrad = std::clamp(radius * step, 0.1, 200.0);
  }
  const Units units(given.voltage_kV, given.semiangle_mrad);
  set_steps(source, settings, given);
  check_detector(binned.detector_shape, settings, given.semiangle_mrad);

  const Shape scan = given.scan_shape = check_selection(source, settings);
  if (scan.rows < 2 || scan.columns < 2) {
    reject("The scan shape is {} x {}, but an image needs at least 2 x 2.", scan.rows,
           scan.columns);
  }
  const double field = std::max(given.row_step_A() * static_cast<double>(scan.rows),
                                given.column_step_A() * static_cast<double>(scan.columns));
  const double finest = 0.5 / units.aperture_radius();
  if (field <= finest && !lacks_semiangle(source, settings)) {
    reject(
        "The whole scan spans {:.3g} angstroms, less than the {:.3g} that the probe resolves, so "
        "check the units of the scan step and the semiangle.",
        field, finest);
  }
  return given;
}

void check_optics(const Optics& optics, const Calibration& calibration) {
  require_range("rotation", optics.rotation_deg, -720, 720, "degrees");
  require_range("depth spread", optics.depth_spread_nm, 0, 1e4, "nm");
  for (const double tilt : optics.tilt_mrad) require_range("tilt", tilt, -1000, 1000, "mrad");
  for (const double slope : optics.defocus_slope) require_range("defocus slope", slope, -100, 100);
  require_range("amplitude contrast", optics.amplitude_contrast, -100, 100);
  require_range("focal spread", optics.focal_spread_nm, 0, 1e4, "nm");
  require_range("detector's blur", optics.detector_blur_px, 0, kWidestBlur_px, "pixels");
  require_range("scale's excess", optics.scale_excess, kLeastStrain, kMostStrain);
  for (const double shear : optics.scan_shear)
    require_range("scan's shear", shear, kLeastStrain, kMostStrain);
  const Units units(calibration.voltage_kV, calibration.semiangle_mrad);
  const auto& values = optics.aberrations.values;
  for (const auto& [n, m, index] : kTerms) {
    const double limit = kLargestEdgePhase / units.radians_per_nm(n);
    require_range(fmt::format("value of {}", Aberrations::kNames[index]), values[index], -limit,
                  limit);
    if (m == 0) continue;
    require_range(fmt::format("value of {}", Aberrations::kNames[index + 1]), values[index + 1],
                  -720, 720);
  }
}

}  // namespace assay::stem
