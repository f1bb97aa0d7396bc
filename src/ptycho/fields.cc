#include "ptycho/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fields_record.h"
#include "core/reject.h"
#include "core/text.h"
#include "ptycho/detector.h"
#include "stem/fields.h"

namespace assay::ptycho {
namespace {

constexpr std::array<std::string_view, 5> kHeld{"probe", "positions", "tilt", "thickness", "blur"};

// Each item may list several, and their order means nothing.
Field declare_held(std::vector<std::string>& held, const About& about) {
  return {about, ValueKind::texts, [&held] { return held; },
          [&held](const Value& value) {
            std::array<bool, kHeld.size()> named{};
            for (const std::string& list : std::get<std::vector<std::string>>(value)) {
              for (const std::string_view name : split_at(list, ','))
                named.at(find_choice("quantity to hold", kHeld, name)) = true;
            }
            held.clear();
            for (std::size_t i = 0; i < kHeld.size(); ++i) {
              if (named.at(i)) held.emplace_back(kHeld.at(i));
            }
          }};
}

}  // namespace

Fields model_fields(Options& options) {
  // This does not compile if a member is missed.
  auto& [slices, thickness, modes, hold, free_probe, background, window, oversampling, step,
         roughness, amplitude, depth, passes, time_limit, resolution] = options;
  constexpr Range kPenalty{"penalty", 0, 1000};
  return {
      declare(slices, {"slices", "How many slices model the specimen", "--slices auto|N", "",
                       Range{"number of slices", 1, kMaxSlices}, "auto"}),
      declare(thickness, {"thickness_nm", "The thickness to start from, or to hold",
                          "--thickness NM", "nm", Range{"thickness", 0.01, 1e5}}),
      declare(modes, {"modes", "How many incoherent modes the probe has", "--modes auto|N", "",
                      Range{"number of modes", 1, kMaxModes}, "auto"}),
      declare_held(hold,
                   {"hold", "Keep these as they start: probe, positions, tilt, thickness or blur",
                    "--hold NAME,..."}),
      declare(free_probe, {"free_probe",
                           "Whether the probe may differ from an aberrated aperture",
                           "--free-probe yes|no|auto",
                           "",
                           {},
                           "auto"}),
      declare(background, {"background",
                           "Whether a fitted image is added to every pattern",
                           "--background yes|no|auto",
                           "",
                           {},
                           "auto"}),
      declare(window, {"window_px",
                       "The side of the waves, in pixels of the specimen",
                       "--window auto|N",
                       "",
                       {},
                       "auto"}),
      declare(oversampling,
              {"oversampling", "How many times finer than the detector the waves' angles are",
               "--oversampling auto|N", "", Range{"oversampling", 1, kMostOversampling}, "auto"}),
      declare(step, {"step", "Keep the steps at this size, where 1 is usual, unless they diverge",
                     "--step auto|X", "", Range{"step", 1e-3, 100}, "auto"}),
      declare(roughness,
              {"roughness_penalty", "The weight of differences between neighbouring pixels",
               "--roughness-penalty auto|X", "", kPenalty, "auto"}),
      declare(amplitude, {"amplitude_penalty", "The weight of amplitudes other than 1",
                          "--amplitude-penalty auto|X", "", kPenalty, "auto"}),
      declare(depth, {"depth_penalty", "The weight of differences between the slices",
                      "--depth-penalty auto|X", "", kPenalty, "auto"}),
  };
}

Fields fields_of(Options& options) {
  return join({model_fields(options),
               {declare(options.passes,
                        {"passes",
                         "How many passes over the whole scan; auto stops when they no longer help",
                         "--passes auto|N", "", Range{"number of passes", 1, kMaxPasses}, "auto"}),
                declare(options.time_limit_s,
                        {"time_limit_s", "Stop after this long, with a result that can be resumed",
                         "--time-limit SECONDS", "seconds", Range{"time limit", 0, 1e9}}),
                declare(options.resolution,
                        {"resolution",
                         "Measure the resolution, by reconstructing two halves of the scan apart",
                         "--resolution"})}});
}

void validate(const Options& options, const Execution& execution) {
  check_ranges(fields_to_read(options));
  for (const std::string& name : options.hold) find_choice("quantity to hold", kHeld, name);
  if (options.window_px && std::ranges::count(kWindowSides, *options.window_px) == 0)
    reject("The window must be one of {}, not {}.", fmt::join(kWindowSides, ", "),
           *options.window_px);
  const bool held = std::ranges::count(options.hold, "probe") > 0;
  if (options.modes > 1 && (held || options.free_probe == false))
    reject("A probe that is not free has one mode, not {}.", *options.modes);
  if (held && options.free_probe == true) reject("The probe cannot be both held and free.");
  if (execution.device == Device::cuda)
    reject("Multislice ptychography has no CUDA backend; choose auto, cpu or reference.");
}

std::string_view first_difference(Options a, Options b) {
  const Fields first = model_fields(a);
  const Fields second = model_fields(b);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].get() != second[i].get()) return first[i].about.name;
  }
  return {};
}

std::string json_of(stem::Calibration calibration) {
  return assay::to_json({{"", stem::fields_of(calibration)}});
}

Fields fields_of(Result& result) {
  constexpr std::array<std::string_view, 7> kFitted{
      "aberrations",      "rotation_deg", "transposed", "tilt_mrad",
      "detector_blur_px", "scale_excess", "scan_shear"};
  Fields optics = stem::fields_of(result.optics);
  std::erase_if(optics, [&](const Field& field) {
    return std::ranges::count(kFitted, field.about.name) == 0;
  });
  return join(
      {optics,
       {declare(result.rotation_resolved,
                {"rotation_resolved",
                 "Whether the data ruled out every other rotation and handedness"}),
        declare(result.phase, {"phase", "The sum over the slices, in radians"}),
        declare(result.amplitude, {"amplitude", "The product of the slices' amplitudes"}),
        declare(result.positions,
                {"positions", "The row and column of each frame's probe, in angstroms"}),
        declare(result.measured_pattern, {"measured_pattern", "A pattern that was held out"}),
        declare(result.modelled_pattern, {"modelled_pattern", "What the model predicts for it"}),
        declare(result.shown_frame, {"shown_frame", "The frame that those two are of"}),
        declare(result.mean_pattern, {"mean_pattern", "The mean of the good frames"}),
        declare(result.pixel_size_A, {"pixel_size_A", "The side of the images' pixels"}),
        declare(result.thickness_nm,
                {"thickness_nm", "The specimen's thickness, without empty slices"}),
        declare(result.slice_thickness_nm, {"slice_thickness_nm", "From one slice to the next"}),
        declare(result.first_slice_nm,
                {"first_slice_nm", "The first slice's depth below the specimen's middle"}),
        declare(
            result.resolution_A,
            {"resolution_A", "The resolution from two halves of the scan, if it was asked for"}),
        declare(result.ring_correlation, {"ring_correlation", "Of those halves, by column"}),
        declare(result.misfit,
                {"misfit", "Of the held-out patterns; counting noise alone gives 1"}),
        declare(
            result.unexplained,
            {"unexplained", "The share of their variation, beyond noise, that the model misses"}),
        declare(result.passes, {"passes", "How many passes were made over the whole scan"}),
        declare(result.converged, {"converged", "Whether more passes had stopped helping"}),
        declare(result.finished,
                {"finished", "False if it was stopped before it had done what was asked"}),
        declare(result.chosen, {"chosen", "The settings that were in use at the end"}),
        declare(result.trials,
                {"trials", "How much each change that was tried helped the held-out patterns"}),
        declare(result.rivals, {"rivals", "The starts that were compared, by column"}),
        declare(result.backend, {"backend", "The backend that ran"}),
        declare(result.threads, {"threads", "How many threads ran"}),
        declare(result.seconds, {"seconds", "The time of each stage"}),
        declare(result.warnings, {"warnings", "Every warning, as a sentence"}),
        declare(result.job, {"job", "The fingerprint of the files and options, if a job ran"}),
        declare(result.assay_version, {"assay_version", "The version that made the result"})}});
}

}  // namespace assay::ptycho
