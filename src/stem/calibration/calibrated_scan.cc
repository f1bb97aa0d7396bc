#include "stem/calibration/calibrated_scan.h"

#include <fmt/format.h>

#include "core/numbers.h"
#include "stem/calibration/given.h"
#include "stem/clean/selection.h"

namespace assay::stem {
namespace {

constexpr double kStepMismatch = 0.03;

bool knows_semiangle(const FramesInfo& source, const Settings& settings) {
  return settings.semiangle_mrad || source.semiangle_mrad;
}

bool semiangle_follows_disk(const FramesInfo& source, const Settings& settings) {
  return !knows_semiangle(source, settings) && left_out(source, settings) != LeftOut::semiangle;
}

void add_findings(const Settings& settings, const CleanScan& clean, Calibration& calibration) {
  calibration.detector_step_mrad =
      settings.detector_step_mrad.value_or(calibration.semiangle_mrad / clean.illuminated.radius);
  calibration.center_px = {clean.illuminated.center[0], clean.illuminated.center[1]};
  calibration.disk_radius_px = clean.illuminated.radius;
  calibration.ellipticity = clean.illuminated.ellipticity();
  calibration.ellipticity_error = clean.illuminated.ellipticity_error;
  calibration.ellipse_azimuth_deg = clean.illuminated.azimuth() / kDegree;
  calibration.dark_offset = clean.dark_offset;
  calibration.clipped_share = clean.clipping ? clean.clipping->share : 0;
  calibration.disk_pixels = std::ssize(clean.pixels);
  calibration.bad_pixels = std::ssize(clean.bad_pixels);
  calibration.bad_frames = std::ssize(clean.bad_frames);
  calibration.descan_px = 2 * clean.descan.largest_shift(calibration.scan_shape);
}

std::vector<std::string> calibration_warnings(const FramesInfo& source, const Settings& settings,
                                              const Calibration& calibration,
                                              std::optional<double> recorded_step) {
  std::vector<std::string> all = source.warnings;
  if (source.scan_shape && settings.scan_shape && source.scan_shape != settings.scan_shape) {
    all.push_back(fmt::format("The given scan shape overrules the data's own, which is {} x {}.",
                              source.scan_shape->rows, source.scan_shape->columns));
  }
  if (semiangle_follows_disk(source, settings)) {
    all.push_back(
        fmt::format("The semiangle, {:.4g} mrad, is the disk's radius times the detector step.",
                    calibration.semiangle_mrad));
  } else if (recorded_step &&
             std::abs(*recorded_step / calibration.detector_step_mrad - 1) > kStepMismatch) {
    all.push_back(fmt::format(
        "By the file's detector step, the semiangle would be {:.4g} mrad and not {:.4g}.",
        *recorded_step * calibration.disk_radius_px, calibration.semiangle_mrad));
  }
  return all;
}

CalibratedScan read_as_stored(Context& context, const std::shared_ptr<const Frames>& source,
                              const Settings& settings, bool lasting) {
  const FramesInfo& info = source->info();
  Calibration calibration = given_calibration(info, settings);
  std::shared_ptr<const Frames> frames = select_frames(source, settings);
  const auto recorded_step = recorded_detector_step(frames->info(), calibration.voltage_kV);

  CleanOptions options{calibration.scan_shape, {}, {}, settings.clean, settings.taper_px, lasting};
  if (!settings.region) options.aspect = calibration.row_step_A() / calibration.column_step_A();
  if (settings.center_px) options.center = Vector2(settings.center_px->data());
  if (settings.detector_step_mrad && knows_semiangle(info, settings))
    options.radius = calibration.semiangle_mrad / *settings.detector_step_mrad;
  CleanScan clean = read_and_clean(context, *frames, options);

  if (semiangle_follows_disk(info, settings)) {
    Settings measured = settings;
    measured.semiangle_mrad =
        clean.illuminated.radius *
        (settings.detector_step_mrad ? *settings.detector_step_mrad : *recorded_step);
    calibration = given_calibration(info, measured);
  }
  add_findings(settings, clean, calibration);
  auto warnings = calibration_warnings(info, settings, calibration, recorded_step);
  warnings.insert(warnings.end(), clean.warnings.begin(), clean.warnings.end());
  return {info, std::move(frames), std::move(clean), calibration, std::move(warnings)};
}

CalibratedScan read_either_way(Context& context, const std::shared_ptr<const Frames>& source,
                               const Settings& settings, bool lasting) {
  const bool may_swap = source->info().scan_shape && !source->info().axes_are_known;
  try {
    CalibratedScan scan = read_as_stored(context, source, settings, lasting);
    if (!may_swap || !scan.clean.looks_swapped) return scan;
  } catch (const SwappedAxesError&) {
    if (!may_swap) throw;
  }
  return read_as_stored(context, swap_axes(source, {}, context.memory_limit()), settings, lasting);
}

}  // namespace

CalibratedScan read_calibrated(Context& context, const std::shared_ptr<const Frames>& source,
                               const Settings& settings, bool lasting) {
  try {
    return read_either_way(context, source, settings, lasting);
  } catch (const NoDiskError& error) {
    throw NoDiskError(source->info().with_warnings(error.what()), error.mean_pattern());
  } catch (const InputError& error) {
    throw InputError(source->info().with_warnings(error.what()));
  }
}

}  // namespace assay::stem
