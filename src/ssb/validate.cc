#include "ssb/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/context.h"
#include "core/memory.h"
#include "core/reject.h"
#include "gpu/queue.h"
#include "ssb/budget.h"
#include "ssb/fit/constraints.h"
#include "ssb/image/factor.h"
#include "ssb/stem.h"
#include "stem/clean/disk.h"

namespace assay::ssb {
namespace {

// Far beyond what any detector samples, and within what single precision can hold as a phase.
constexpr double kLargestEdgePhase = 1e5;
constexpr double kLeastSine = 0.1;  // of the angle between the scan's axes

void require_calibration(const FramesInfo& source, const Settings& settings) {
  std::vector<std::string_view> missing;
  if (!settings.voltage_kV && !source.voltage_kV) missing.emplace_back("the voltage");
  if (!settings.semiangle_mrad && !source.semiangle_mrad && !source.detector_step_mrad &&
      !source.detector_step_inv_A)
    missing.emplace_back("the semiangle");
  if (!settings.scan_step_A && !settings.scan_matrix_A && !source.scan_step_A)
    missing.emplace_back("the scan step");
  if (missing.empty()) return;
  const std::string_view last = missing.back();
  missing.pop_back();
  reject("The data do not record {}{}{}, so give {}.", fmt::join(missing, ", "),
         missing.empty() ? "" : " or ", last, missing.empty() ? "it" : "them");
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
  const double step = settings.scan_step_A.value_or(source.scan_step_A.value_or(0));
  const double row_step = settings.scan_step_A ? step : source.row_step_A.value_or(step);
  given.scan_matrix_A = settings.scan_matrix_A.value_or(std::array{row_step, 0.0, 0.0, step});
  const auto [a, b, c, d] = given.scan_matrix_A;
  given.scan_step_A = settings.scan_matrix_A ? std::hypot(b, d) : step;
  for (const double length : {given.scan_step_A, given.row_step_A()})
    require_range("scan step", length, 0.001, 10000, "angstroms");
  if (std::abs(a * d - b * c) < kLeastSine * given.scan_step_A * given.row_step_A()) {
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

// In the order of their enumerations.
constexpr std::array<std::string_view, 4> kSearches{"standard", "primary", "none", "broad"};
constexpr std::array<std::string_view, 9> kMethods{
    "phase_of_mean", "mean_phase", "phase", "complex", "obf", "matched", "parallax", "icom", "wdd"};

template <typename Choice>
Choice parse(std::string_view what, std::span<const std::string_view> names,
             std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    reject("The {} must be {} or {}, not '{}'.", what,
           fmt::join(names.first(names.size() - 1), ", "), names.back(), name);
  }
  return static_cast<Choice>(found - names.begin());
}

}  // namespace

std::string_view name_of(Search search) { return kSearches.at(static_cast<std::size_t>(search)); }
std::string_view name_of(Method method) { return kMethods.at(static_cast<std::size_t>(method)); }
Search parse_search(std::string_view name) { return parse<Search>("search", kSearches, name); }
Method parse_method(std::string_view name) { return parse<Method>("method", kMethods, name); }

std::optional<double> recorded_detector_step(const FramesInfo& source, double voltage_kV) {
  if (!source.detector_step_inv_A) return source.detector_step_mrad;
  return 1000 * wavelength_A(voltage_kV) * *source.detector_step_inv_A;
}

Calibration given_calibration(const FramesInfo& source, const Settings& settings) {
  if (settings.execution.device == Device::cuda) gpu::Queue{settings.execution.gpu};  // or throws
  require_calibration(source, settings);
  Calibration given;
  given.voltage_kV = settings.voltage_kV ? *settings.voltage_kV : *source.voltage_kV;
  require_range("voltage", given.voltage_kV, 1, 3000, "kV");
  const FramesInfo binned = source.binned(settings.bin);
  if (settings.semiangle_mrad || source.semiangle_mrad) {
    given.semiangle_mrad =
        settings.semiangle_mrad ? *settings.semiangle_mrad : *source.semiangle_mrad;
  } else {
    const double radius =
        std::max(kSmallestDiskRadius, static_cast<double>(binned.detector_shape.rows) / 4);
    const double step =
        settings.detector_step_mrad.value_or(*recorded_detector_step(binned, given.voltage_kV));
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
                                given.scan_step_A * static_cast<double>(scan.columns));
  const double finest = 0.5 / units.aperture_radius();
  if (field <= finest) {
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

void check_search(const SearchOptions& options, const Calibration& calibration) {
  Optics optics{{}, options.rotation_deg.value_or(0)};
  for (const auto& [name, value] : options.aberrations) optics.aberrations[name] = value;
  check_optics(optics, calibration);
  require_range("number of trials", options.trials, 1, kMaxTrials);
  if (options.search == Search::none &&
      (options.tilt || options.other_branch || options.defocus_range_nm)) {
    reject("The tilt, the other branch and a defocus range all need a search.");
  }
  if (options.defocus_range_nm) {
    const auto [low, high] = *options.defocus_range_nm;
    if (!(low < high)) reject("The defocus range must rise, but it is {} to {} nm.", low, high);
    if (options.aberrations.contains("C10_nm")) reject("C10_nm is held, so it can have no range.");
  }
  const Constraints constraints(options, {calibration.voltage_kV, calibration.semiangle_mrad});
  if (options.other_branch && !constraints.allows_other_branch()) {
    reject("The other branch would change the rotation, defocus or other values that were given.");
  }
}

void check_image(const ImageOptions& options) {
  constexpr std::array kDamped{Method::phase, Method::complex, Method::matched, Method::wdd};
  if (options.damping) {
    if (std::ranges::find(kDamped, options.method) == kDamped.end()) {
      reject("The method {} has no damping.", name_of(options.method));
    }
    require_range("damping", *options.damping, 1e-6, 1e3);
  }
  for (const auto& limit : {options.lowpass_inv_A, options.highpass_inv_A}) {
    if (limit) require_range("filter's frequency", *limit, 1e-6, 1e3, "cycles an angstrom");
  }
  if (options.highpass_inv_A && options.lowpass_inv_A &&
      options.highpass_inv_A >= options.lowpass_inv_A) {
    reject("The high-pass frequency must be below the low-pass one, or nothing is left.");
  }
}

void validate(const FramesInfo& source, const Settings& settings, const SearchOptions& options,
              std::optional<int> upsampling_factor, const ImageOptions& image) {
  check_image(image);
  const Calibration given = given_calibration(source, settings);
  check_search(options, given);
  const Context context(with_affordable_threads(settings.execution, given.scan_shape,
                                                source.binned(settings.bin).detector_shape));
  const int factor = upsampling_factor.value_or(automatic_factor(given));
  check_factor(factor, image.method, given);
  require_memory(
      "the image",
      static_cast<double>(image_bytes(factor, image.method, given.scan_shape, context.threads())),
      context.memory_limit());
}

}  // namespace assay::ssb
