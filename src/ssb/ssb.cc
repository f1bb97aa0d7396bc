#include "assay/ssb/ssb.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "ssb/fit/fit.h"
#include "ssb/image/factor.h"
#include "ssb/image/methods.h"
#include "ssb/sampling.h"
#include "ssb/scan/selection.h"
#include "ssb/validate.h"

namespace assay::ssb {

struct SSB::State {
  State(const Frames& frames, Settings given)
      : settings(std::move(given)),
        source(frames.info()),
        calibration(given_calibration(source, settings)),
        context(settings.execution),
        scan(read(frames)),
        geometry(scan, scan_matrix(calibration) * units().aperture_radius(), measured_aperture()) {
    calibration.detector_step_mrad =
        settings.detector_step_mrad.value_or(calibration.semiangle_mrad / scan.aperture.radius);
    calibration.center_px = {scan.aperture.center[0], scan.aperture.center[1]};
    calibration.disk_radius_px = scan.aperture.radius;
    calibration.disk_pixels = std::ssize(scan.pixels);
    calibration.bad_pixels = scan.bad_pixels;
    calibration.bad_frames = std::ssize(scan.bad_frames);
    calibration.descan_px = 2 * scan.descan.largest_shift(geometry.scan);

    const Context::Stage stage(context, "spectrum", seconds);
    backend =
        (uses_reference() ? reference::make_backend : cpu::make_backend)(context, scan, geometry);
  }

  CleanScan read(const Frames& frames) {
    const Context::Stage stage(context, "read", seconds);
    CleanOptions options{calibration.scan_shape, {}, {}, settings.clean, settings.taper_px};
    if (settings.center_px) options.center = Vector2(settings.center_px->data());
    if (settings.detector_step_mrad)
      options.radius = calibration.semiangle_mrad / *settings.detector_step_mrad;
    return read_and_clean(context, Selection(frames, settings), options);
  }

  [[nodiscard]] bool uses_reference() const {
    return settings.execution.device == Device::reference;
  }
  [[nodiscard]] Units units() const { return {calibration.voltage_kV, calibration.semiangle_mrad}; }
  [[nodiscard]] std::shared_ptr<const MeasuredAperture> measured_aperture() const {
    if (settings.vacuum_probe.values.empty()) return {};
    return std::make_shared<MeasuredAperture>(
        measure_aperture(settings.vacuum_probe, scan.aperture, !settings.center_px));
  }
  void require_room_for(int factor, Method method = Method::phase_of_mean) const {
    check_factor(factor, method, calibration);
    require_memory(
        "the image",
        static_cast<double>(image_bytes(factor, method, geometry.scan, context.threads())),
        context.memory_limit() - scan.bytes);
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> all = source.warnings;
    if (!settings.scan_step_A && !settings.scan_matrix_A && !source.scan_step_calibrated) {
      all.push_back(
          fmt::format("The file marks its scan step, {:.4g} angstroms, as not calibrated.",
                      calibration.scan_step_A));
    }
    if (source.scan_shape && settings.scan_shape && source.scan_shape != settings.scan_shape) {
      all.push_back(fmt::format("The given scan shape overrules the data's own, which is {} x {}.",
                                source.scan_shape->rows, source.scan_shape->columns));
    }
    all.insert(all.end(), scan.warnings.begin(), scan.warnings.end());
    return all;
  }

  Settings settings;
  FramesInfo source;
  Calibration calibration;
  std::map<std::string, double> seconds;
  Context context;
  CleanScan scan;
  Geometry geometry;
  std::unique_ptr<Backend> backend;
  std::mutex turn;
};

SSB::SSB(const Frames& frames, const Settings& settings)
    : state_(std::make_unique<State>(frames, settings)) {}
SSB::SSB(SSB&&) noexcept = default;
SSB& SSB::operator=(SSB&&) noexcept = default;
SSB::~SSB() = default;

const Calibration& SSB::calibration() const { return state_->calibration; }

Image<float> SSB::mean_pattern() const { return Image<float>(state_->scan.mean_pattern); }

Fit SSB::find_aberrations(const SearchOptions& options) const {
  State& state = *state_;
  check_search(options, state.calibration);
  state.require_room_for(automatic_factor(state.calibration));
  const std::lock_guard lock(state.turn);
  return find_optics({state.context, *state.backend, state.scan, state.geometry, state.calibration,
                      state.uses_reference()},
                     options);
}

Result SSB::reconstruct(const Optics& optics, std::optional<int> upsampling_factor,
                        const ImageOptions& image) const {
  Fit unchecked;
  static_cast<Optics&>(unchecked) = optics;
  unchecked.options = {Search::none, optics.rotation_deg, optics.transposed, {}};
  for (const std::string_view name : Aberrations::kNames) {
    if (optics.aberrations[name] != 0)
      unchecked.options.aberrations.emplace(name, optics.aberrations[name]);
  }
  return reconstruct(unchecked, upsampling_factor, image);
}

Result SSB::reconstruct(const Fit& fit, std::optional<int> upsampling_factor,
                        const ImageOptions& image) const {
  State& state = *state_;
  const int factor = upsampling_factor.value_or(automatic_factor(state.calibration));
  check_optics(fit, state.calibration);
  check_image(image);
  state.require_room_for(factor, image.method);

  Result result;
  result.upsampling_factor = factor;
  result.pixel_size_A = state.calibration.scan_step_A / factor;
  result.fit = fit;
  result.image_options = image;
  result.bright_field = Image<float>(state.scan.bright_field);
  result.dark_field = Image<float>(state.scan.dark_field);
  result.calibration = state.calibration;
  result.mean_pattern = mean_pattern();
  result.source = state.source;
  result.settings = state.settings;
  result.settings.execution.progress = {};
  result.backend = state.uses_reference() ? "reference" : "cpu";
  result.threads = state.context.threads();
  result.fallbacks = state.scan.extra_reads;
  result.seconds = state.seconds;
  result.seconds.insert(fit.seconds.begin(), fit.seconds.end());
  result.warnings = state.warnings();
  result.warnings.insert(result.warnings.end(), fit.warnings.begin(), fit.warnings.end());
  if (!upsampling_factor && factor < sufficient_factor(state.calibration)) {
    result.warnings.push_back(
        fmt::format("The probe resolves enough for upsampling by {}, but {} was used to keep the "
                    "image within {} pixels a side.",
                    sufficient_factor(state.calibration), factor, kMaxAutomaticImageSide));
  }
  if (fit.trusted_order > 0 || fit.options.search == Search::none) {
    std::ranges::copy(sampling_warnings(fit, state.calibration),
                      std::back_inserter(result.warnings));
  }
  {
    const std::lock_guard lock(state.turn);
    const Context::Stage stage(state.context, "image", result.seconds);
    Picture picture =
        make_picture({state.context, *state.backend, state.geometry, state.units().to_model(fit),
                      factor, state.units().aperture_radius(), image});
    result.phase = std::move(picture.phase);
    result.amplitude = std::move(picture.amplitude);
    result.rings = std::move(picture.rings);
    result.loss = picture.loss;
  }
  return result;
}

}  // namespace assay::ssb
