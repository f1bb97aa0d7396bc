#include "assay/ssb/ssb.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "core/numbers.h"
#include "ssb/budget.h"
#include "ssb/coarseness.h"
#include "ssb/fit/aliases.h"
#include "ssb/fit/fit.h"
#include "ssb/fit/product.h"
#include "ssb/fit/warnings.h"
#include "ssb/image/claims.h"
#include "ssb/image/factor.h"
#include "ssb/image/inversion.h"
#include "ssb/image/methods.h"
#include "ssb/validate.h"
#include "ssb/views.h"
#include "stem/calibration/calibrated_scan.h"
#include "stem/calibration/known_scan.h"
#include "stem/calibration/left_out.h"

namespace assay::ssb {

struct SSB::State {
  State(const std::shared_ptr<const Frames>& original, bool lasting, Settings given)
      : settings(std::move(given)),
        keeps_frames(lasting),
        context(affordable_execution(original->info(), settings)),
        input(read(original, lasting)),
        geometry(input.clean, scan_matrix(input.calibration) * units().aperture_radius(),
                 given_aperture(settings, input.clean.illuminated)),
        // A vacuum probe has been through the blur already.
        blur(geometry.pixels.aperture.measured ? RimBlur{} : measure_rim_blur(input.clean)) {
    const Context::Stage stage(context, "spectrum", seconds);
    backend = make_backend(settings.execution.device, context, input.clean, geometry);
  }

  // Measures the scan step or the semiangle, if one was left out.
  void complete_calibration() {
    const LeftOut wanted = left_out(input.source, settings);
    if (wanted == LeftOut::nothing) return;
    const Context::Stage stage(context, "calibration", seconds);
    const std::optional<Product> product = find_product(prepared());
    if (!product) refuse_left_out(wanted, input.warnings);
    add_left_out(wanted, settings, product->ratio, product->relative_error, input);
    geometry.frequency_steps /= product->ratio;
  }

  const Drawn& kept_samples() {
    if (!strongest) strongest = kept_part(FrequencyRanking(prepared()).strongest(kKeptSamples));
    return *strongest;
  }

  CalibratedScan read(const std::shared_ptr<const Frames>& original, bool lasting) {
    const Context::Stage stage(context, "read", seconds);
    return read_calibrated(context, original, settings, lasting);
  }

  [[nodiscard]] bool uses_reference() const {
    return settings.execution.device == Device::reference;
  }
  [[nodiscard]] Units units() const {
    return {input.calibration.voltage_kV, input.calibration.semiangle_mrad};
  }

  PreparedScan prepared() {
    return {context, *backend, input.clean, geometry, input.calibration, blur, uses_reference()};
  }

  Fit fit(const SearchOptions& options, const std::optional<Optics>& known) {
    const std::lock_guard lock(turn);
    FoundOptics found = find_optics(prepared(), options, known);
    strongest = std::move(found.strongest);
    if (!input.clean.likelier_shape) {
      std::ranges::copy(
          word_shape(found.fit, geometry.scan, !input.source.scan_shape && !settings.region),
          std::back_inserter(found.fit.warnings));
    }
    return std::move(found.fit);
  }

  Sidebands sidebands(const Model& model) {
    constexpr Index kShown = 4;
    Samples samples = leading(kept_samples().samples, kShown);
    unfold_aliases(*backend, geometry, model, kept_samples().noise.floor, samples);
    return lay_out_sidebands(strained(samples, model), input.calibration);
  }

  Settings settings;
  bool keeps_frames;
  std::map<std::string, double> seconds;
  Context context;
  CalibratedScan input;
  Geometry geometry;
  RimBlur blur;
  std::unique_ptr<Backend> backend;
  std::optional<Drawn> strongest;  // kept from the first search or image that draws them
  std::mutex turn;
};

SSB::SSB(const Frames& frames, const Settings& settings)
    : state_(std::make_unique<State>(std::shared_ptr<const Frames>(&frames, [](const Frames*) {}),
                                     false, settings)) {
  state_->complete_calibration();
}
SSB::SSB(const std::shared_ptr<const Frames>& frames, const Settings& settings)
    : state_(std::make_unique<State>(frames, true, settings)) {
  state_->complete_calibration();
}
SSB::SSB(SSB&&) noexcept = default;
SSB& SSB::operator=(SSB&&) noexcept = default;
SSB::~SSB() = default;

const Calibration& SSB::calibration() const { return state_->input.calibration; }

const std::vector<std::string>& SSB::warnings() const { return state_->input.warnings; }

Image<float> SSB::mean_pattern() const { return Image<float>(state_->input.clean.mean_pattern); }

void SSB::leave_room(Index bytes) const {
  const std::lock_guard lock(state_->turn);
  state_->context.memory().leave_room("comparing the rotations", bytes);
}

std::shared_ptr<const KnownScan> SSB::scan() const {
  if (!state_->keeps_frames) return nullptr;
  const auto& [source, frames, clean, calibration, warnings] = state_->input;
  return std::make_shared<KnownScan>(KnownScan{source, frames, clean,
                                               Image<float>(clean.dark_field), calibration,
                                               state_->settings, warnings});
}

Fit SSB::find_aberrations(const SearchOptions& options) const {
  check_search(options, state_->input.calibration);
  check_factor(automatic_factor(state_->input.calibration), {}, state_->input.calibration);
  return state_->fit(options, {});
}

Fit SSB::settle_rotation(const Fit& open, const Optics& known) const {
  constexpr double kSameWay = 5 * kDegree;
  const auto has_it = [&](const Fit& fit) {
    return fit.transposed == known.transposed &&
           std::cos(kDegree * (fit.rotation_deg - known.rotation_deg)) > std::cos(kSameWay);
  };
  Fit fit = open;
  if (!has_it(open)) {
    fit = state_->fit(open.options, known);
    for (const auto& [stage, seconds] : open.seconds) fit.seconds[stage] += seconds;
  }
  if (!has_it(fit)) {  // the sidebands of a thick crystal may have no peak there
    SearchOptions held = open.options;
    held.rotation_deg = known.rotation_deg;
    held.transposed = known.transposed;
    fit = state_->fit(held, known);
    fit.options = open.options;
  }
  // Channelling moves the focus that the sidebands see, and the other evidence shows how far.
  if (const auto error = fit.errors.find("C10_nm"); error != fit.errors.end())
    error->second =
        std::hypot(error->second, (fit.aberrations["C10_nm"] - known.aberrations["C10_nm"]) / 1.5);
  fit.rotation_resolved = true;
  fit.rivals.clear();
  std::erase_if(fit.warnings, is_about_rivals);
  return fit;
}

Fit SSB::score(const Optics& optics) const {
  State& state = *state_;
  check_optics(optics, state.input.calibration);
  std::map<std::string, double> seconds;
  const std::lock_guard lock(state.turn);
  const Context::Stage stage(state.context, "frequencies", seconds);
  return score_optics(state.prepared(), optics, state.kept_samples());
}

Result SSB::reconstruct(const Optics& optics, std::optional<int> upsampling_factor,
                        const ImageOptions& image) const {
  return reconstruct(score(optics), upsampling_factor, image);
}

Result SSB::reconstruct(const Fit& fit, std::optional<int> upsampling_factor,
                        const ImageOptions& image) const {
  State& state = *state_;
  const int factor = upsampling_factor.value_or(automatic_factor(state.input.calibration));
  check_optics(fit, state.input.calibration);
  check_image(image);
  check_factor(factor, image, state.input.calibration);

  Result result;
  result.upsampling_factor = factor;
  result.pixel_size_A = state.input.calibration.column_step_A() / factor;
  result.fit = fit;
  result.image_options = image;
  result.bright_field = Image<float>(state.input.clean.bright_field);
  result.dark_field = Image<float>(state.input.clean.dark_field);
  result.calibration = state.input.calibration;
  result.mean_pattern = mean_pattern();
  result.source = state.input.source;
  result.settings = state.settings;
  result.settings.execution.progress = {};
  result.backend = state.uses_reference() ? "reference" : state.context.uses_gpu() ? "cuda" : "cpu";
  result.threads = state.context.threads();
  result.fallbacks = state.input.clean.extra_reads;
  result.seconds = state.seconds;
  result.seconds.insert(fit.seconds.begin(), fit.seconds.end());
  result.warnings = state.input.warnings;
  result.warnings.insert(result.warnings.end(), fit.warnings.begin(), fit.warnings.end());
  if (state.context.uses_gpu() && image.method == Method::wdd) {
    ++result.fallbacks;
    result.warnings.push_back(
        fmt::format("Part of the method {} ran on the CPU.", name_of(image.method)));
  }
  if (!upsampling_factor && factor < sufficient_factor(state.input.calibration)) {
    result.warnings.push_back(
        fmt::format("The probe resolves enough for upsampling by {}, but {} was used to keep the "
                    "image within {} pixels a side.",
                    sufficient_factor(state.input.calibration), factor, kMaxAutomaticImageSide));
  }
  if (fit.trusted_order > 0 || fit.options.search == Search::none) {
    std::ranges::copy(coarseness_warnings(fit, state.input.calibration),
                      std::back_inserter(result.warnings));
  }
  {
    const std::lock_guard lock(state.turn);
    const Context::Stage stage(state.context, "image", result.seconds);
    const Model model = state.units().to_model(fit);
    result.sidebands = state.sidebands(model);
    const Index gathered = image.method == Method::wdd ? gathered_bytes(state.context) : 0;
    state.context.memory().leave_room(
        "the image",
        gathered + image_bytes(factor, image.method, state.geometry.scan, state.context.threads()));
    Picture picture = make_picture(
        {state.context, *state.backend, state.geometry, model, factor,
         state.units().aperture_radius(), image, state.input.source.drifts,
         1 - fit.explained.value_or(1),
         std::ranges::any_of(state.kept_samples().samples.list,
                             [](const Sample& sample) { return sample.offset.has_value(); })});
    result.rereads = state.input.clean.store.rereads();
    result.phase = std::move(picture.phase);
    result.amplitude = std::move(picture.amplitude);
    result.rings = std::move(picture.rings);
    result.loss = picture.loss;
    if (const auto band = picture.quantitative_band) {
      const double radius = state.units().aperture_radius();
      result.quantitative_band_inv_A = {(*band)[0] * radius, (*band)[1] * radius};
    }
  }
  withdraw_unfounded_claims(result);
  return result;
}

}  // namespace assay::ssb
