#include "assay/ssb/ssb.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "ssb/budget.h"
#include "ssb/fit/aliases.h"
#include "ssb/fit/fit.h"
#include "ssb/fit/samples.h"
#include "ssb/image/factor.h"
#include "ssb/image/inversion.h"
#include "ssb/image/methods.h"
#include "ssb/sampling.h"
#include "ssb/validate.h"
#include "ssb/views.h"
#include "stem/clean/selection.h"

namespace assay::ssb {

struct SSB::State {
  State(std::shared_ptr<const Frames> original, bool lasting, Settings given)
      : settings(std::move(given)),
        source(original->info()),
        calibration(given_calibration(source, settings)),
        frames(select_frames(std::move(original), settings)),
        context(with_affordable_threads(settings.execution, calibration.scan_shape,
                                        frames->info().detector_shape)),
        scan(read(lasting)),
        geometry(scan, scan_matrix(calibration) * units().aperture_radius(),
                 given_aperture(settings, scan.aperture)) {
    calibration.detector_step_mrad =
        settings.detector_step_mrad.value_or(calibration.semiangle_mrad / scan.aperture.radius);
    calibration.center_px = {scan.aperture.center[0], scan.aperture.center[1]};
    calibration.disk_radius_px = scan.aperture.radius;
    calibration.disk_pixels = std::ssize(scan.pixels);
    calibration.bad_pixels = scan.bad_pixels;
    calibration.bad_frames = std::ssize(scan.bad_frames);
    calibration.descan_px = 2 * scan.descan.largest_shift(geometry.scan);

    const Context::Stage stage(context, "spectrum", seconds);
    backend = make_backend(settings.execution.device, context, scan, geometry);
  }

  CleanScan read(bool lasting) {
    const Context::Stage stage(context, "read", seconds);
    CleanOptions options{calibration.scan_shape, {},     {}, settings.clean,
                         settings.taper_px,      lasting};
    if (settings.center_px) options.center = Vector2(settings.center_px->data());
    if (settings.detector_step_mrad && knows_semiangle())
      options.radius = calibration.semiangle_mrad / *settings.detector_step_mrad;
    CleanScan clean = read_and_clean(context, *frames, options);
    if (!knows_semiangle()) {
      Settings measured = settings;
      measured.semiangle_mrad =
          clean.aperture.radius * settings.detector_step_mrad.value_or(*recorded_step());
      calibration = given_calibration(source, measured);
    }
    return clean;
  }

  [[nodiscard]] bool knows_semiangle() const {
    return settings.semiangle_mrad || source.semiangle_mrad;
  }
  [[nodiscard]] std::optional<double> recorded_step() const {
    return recorded_detector_step(frames->info(), calibration.voltage_kV);
  }
  [[nodiscard]] bool uses_reference() const {
    return settings.execution.device == Device::reference;
  }
  [[nodiscard]] Units units() const { return {calibration.voltage_kV, calibration.semiangle_mrad}; }

  Sidebands sidebands(const Model& model) {
    if (!strongest) {
      const Sampler sampler(context, *backend, scan, geometry);
      strongest = {sampler.strongest(Strongest::kCount), sampler.noise_floor()};
    }
    Samples samples = strongest->samples;
    unfold_aliases(*backend, geometry, model, strongest->noise_floor, samples);
    return lay_out_sidebands(samples, calibration);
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
    constexpr double kStepMismatch = 0.03;
    if (!knows_semiangle()) {
      all.push_back(
          fmt::format("The semiangle, {:.4g} mrad, is the disk's radius times the detector step.",
                      calibration.semiangle_mrad));
    } else if (const auto step = recorded_step();
               step && std::abs(*step / calibration.detector_step_mrad - 1) > kStepMismatch) {
      all.push_back(fmt::format(
          "By the file's detector step, the semiangle would be {:.4g} mrad and not {:.4g}.",
          *step * calibration.disk_radius_px, calibration.semiangle_mrad));
    }
    all.insert(all.end(), scan.warnings.begin(), scan.warnings.end());
    return all;
  }

  Settings settings;
  FramesInfo source;
  Calibration calibration;
  std::map<std::string, double> seconds;
  std::shared_ptr<const Frames> frames;
  Context context;
  CleanScan scan;
  Geometry geometry;
  std::unique_ptr<Backend> backend;
  std::optional<Strongest> strongest;  // kept from the first search or image that draws them
  std::mutex turn;
};

SSB::SSB(const Frames& frames, const Settings& settings)
    : state_(std::make_unique<State>(std::shared_ptr<const Frames>(&frames, [](const Frames*) {}),
                                     false, settings)) {}
SSB::SSB(std::shared_ptr<const Frames> frames, const Settings& settings)
    : state_(std::make_unique<State>(std::move(frames), true, settings)) {}
SSB::SSB(SSB&&) noexcept = default;
SSB& SSB::operator=(SSB&&) noexcept = default;
SSB::~SSB() = default;

const Calibration& SSB::calibration() const { return state_->calibration; }

Image<float> SSB::mean_pattern() const { return Image<float>(state_->scan.mean_pattern); }

Fit SSB::find_aberrations(const SearchOptions& options) const {
  State& state = *state_;
  check_search(options, state.calibration);
  check_factor(automatic_factor(state.calibration), Method::phase_of_mean, state.calibration);
  const std::lock_guard lock(state.turn);
  return find_optics({state.context, *state.backend, state.scan, state.geometry, state.calibration,
                      state.strongest, state.uses_reference()},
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
  check_factor(factor, image.method, state.calibration);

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
  result.backend = state.uses_reference() ? "reference" : state.context.uses_gpu() ? "cuda" : "cpu";
  result.threads = state.context.threads();
  result.fallbacks = state.scan.extra_reads;
  result.seconds = state.seconds;
  result.seconds.insert(fit.seconds.begin(), fit.seconds.end());
  result.warnings = state.warnings();
  result.warnings.insert(result.warnings.end(), fit.warnings.begin(), fit.warnings.end());
  if (state.context.uses_gpu() && takes_frequencies_singly(image.method)) {
    ++result.fallbacks;
    result.warnings.push_back(
        fmt::format("Part of the method {} ran on the CPU.", name_of(image.method)));
  }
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
    const Model model = state.units().to_model(fit);
    result.sidebands = state.sidebands(model);
    const Index gathered = image.method == Method::wdd ? gathered_bytes(state.context) : 0;
    state.scan.store.leave_room(
        "the image",
        gathered + image_bytes(factor, image.method, state.geometry.scan, state.context.threads()));
    Picture picture = make_picture({state.context, *state.backend, state.geometry, model, factor,
                                    state.units().aperture_radius(), image});
    result.rereads = state.scan.store.rereads();
    result.phase = std::move(picture.phase);
    result.amplitude = std::move(picture.amplitude);
    result.rings = std::move(picture.rings);
    result.loss = picture.loss;
  }
  return result;
}

}  // namespace assay::ssb
