#include "ssb/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/reject.h"
#include "ssb/image.h"

namespace assay::ssb {
namespace {

// Far beyond what any detector samples, and within what single precision can hold as a phase.
constexpr double kLargestEdgePhase = 1e5;

void require_calibration(const FramesInfo& source, const Settings& settings) {
  std::vector<std::string_view> missing;
  if (!settings.voltage_kV && !source.voltage_kV) missing.emplace_back("the voltage");
  if (!settings.semiangle_mrad) missing.emplace_back("the semiangle");
  if (!settings.scan_step_A && !source.scan_step_A) missing.emplace_back("the scan step");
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

}  // namespace

std::string_view name_of(Search search) {
  constexpr std::array<std::string_view, 3> kNames{"standard", "primary", "none"};
  return kNames.at(static_cast<std::size_t>(search));
}

Search parse_search(std::string_view name) {
  for (const Search search : {Search::standard, Search::primary, Search::none}) {
    if (name == name_of(search)) return search;
  }
  reject("The search must be standard, primary or none, not '{}'.", name);
}

Calibration given_calibration(const FramesInfo& source, const Settings& settings) {
  if (settings.execution.device == Device::cuda) {
    reject("This build has no CUDA backend, so choose the device auto, cpu or reference.");
  }
  require_calibration(source, settings);
  Calibration given;
  given.voltage_kV = settings.voltage_kV ? *settings.voltage_kV : *source.voltage_kV;
  given.semiangle_mrad = *settings.semiangle_mrad;
  given.scan_step_A = settings.scan_step_A ? *settings.scan_step_A : *source.scan_step_A;
  const Units units(given.voltage_kV, given.semiangle_mrad);
  require_range("scan step", given.scan_step_A, 0.001, 10000, "angstroms");
  check_detector(source.detector_shape, settings, given.semiangle_mrad);

  const Shape scan = given.scan_shape = source.resolve_scan_shape(settings.scan_shape);
  if (scan.rows < 2 || scan.columns < 2) {
    reject("The scan shape is {} x {}, but an image needs at least 2 x 2.", scan.rows,
           scan.columns);
  }
  const double field = given.scan_step_A * static_cast<double>(std::max(scan.rows, scan.columns));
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
}

void validate(const FramesInfo& source, const Settings& settings, const SearchOptions& options,
              std::optional<int> upsampling_factor) {
  const Calibration given = given_calibration(source, settings);
  check_search(options, given);
  const Context context(settings.execution);
  check_factor(upsampling_factor.value_or(automatic_factor(given)), given.scan_shape, context,
               context.memory_limit());
}

}  // namespace assay::ssb
