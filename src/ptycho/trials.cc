// Changes to the model, each of which is kept if it predicts the held-out patterns better.

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/checks.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

constexpr double kNoDepth = 2;  // a thickness that the depth of field, pi, cannot resolve
constexpr double kMuchUnexplained = 0.1;
constexpr double kThinnestSlice = 0.2;
constexpr Index kMostAutomaticSlices = 80;
constexpr Index kMostAutomaticModes = 7;
constexpr double kWidestWindow = 4.5;  // of a window, in semiangles

struct Trial {
  const char* name;
  Index passes;
  double least_gain;  // more for a change that costs more; below zero for one that is wanted anyway
  bool repeats;
  bool (*change)(const Workshop& shop, Track& track);  // false if it does not apply
};

bool free_orders(const Workshop& shop, Track& track, int order, int last_order) {
  bool any = false;
  for (const auto& [n, m, index] : stem::kTerms) {
    if (n == order - 1 && !track.free.at(index)) return false;
    if (n < order || n > last_order || shop.holds("probe")) continue;
    any = any || !track.free.at(index);
    std::fill_n(&track.free.at(index), m > 0 ? 2 : 1, true);
  }
  return any;
}

bool drop_descan(const Workshop& shop, Track& track) {
  track.estimate.follows_descan = false;
  return shop.fitter.setup().scan.findings.descan.active();
}

// The gradient mends a wrong scale only slowly, since the whole specimen must follow.
template <bool kLarger>
bool stretch_scan(const Workshop& shop, Track& track) {
  constexpr double kStretch = kLarger ? 1.04 : 1 / 1.04;
  Estimate& estimate = track.estimate;
  const double scale = kStretch * (1 + estimate.numbers[kAffine + 1]);
  if (shop.holds("positions") || scale < 0.5 || scale > 2) return false;
  rescale(kStretch, track.free, estimate);
  shop.move(track, track.part, estimate.side, estimate.oversampling, kStretch);
  return true;
}

bool add_background(const Workshop& shop, Track& track) {
  if (!track.estimate.background.values.empty() || shop.options.background == false) return false;
  track.estimate.background = Image<float>(shop.fitter.setup().detector.mean.shape);
  return true;
}

bool shift_lines(const Workshop& shop, Track& track) {
  track.estimate.line_shifts.resize(shop.fitter.setup().raster.shape().rows);
  return !shop.holds("positions");
}

bool shift_positions(const Workshop& shop, Track& track) {
  track.estimate.shifts.resize(shop.fitter.setup().raster.shape().size());
  return !shop.holds("positions");
}

// Equal slices take a thick specimen without columns for a thin one, and leave much unexplained.
bool stack_disorder(const Workshop& shop, Track& track) {
  constexpr double kDeep = 10;
  Estimate& estimate = track.estimate;
  if (shop.holds("thickness") || shop.options.slices == 1 ||
      estimate.numbers[kThickness] > kDeep / 2)
    return false;
  if (const double missed = find_unexplained(shop.fitter, track);
      missed < kMuchUnexplained || missed == 1)
    return false;
  estimate.numbers[kThickness] = kDeep;
  reslice(shop.options.slices.value_or(10), estimate);
  add_layers(0, 0, estimate);
  track.pace.rate = shop.options.step.value_or(0.25);
  estimate.specimen.phase = estimate.specimen.log_amplitude =
      Image<float>(estimate.specimen.phase.shape);
  track.free[kThickness] = false;  // its slices must first come to differ
  track.penalties.layers = shop.options.depth_penalty.value_or(track.penalties.roughness);
  return true;
}

bool take_one_slice(const Workshop& shop, Track& track) {
  if (!track.estimate.specimen.layers.empty()) return false;
  double& thickness = track.estimate.numbers[kThickness];
  // Where the signal is faint, a thickness may only be smoothing the noise.
  if (shop.options.slices ||
      (thickness > kNoDepth && (track.pace.confidence == 1 || shop.holds("thickness"))))
    return false;
  if (!shop.holds("thickness")) thickness = std::min(thickness, kNoDepth / 2);
  reslice(1, track.estimate);
  return true;
}

bool slice_thinner(const Workshop& shop, Track& track) {
  if (!track.estimate.specimen.layers.empty()) return false;
  const Index slices = track.estimate.specimen.slices();
  reslice(divide_up(3 * slices, 2), track.estimate);
  return !shop.options.slices && slices > 1 &&
         track.estimate.specimen.slices() <= kMostAutomaticSlices &&
         track.estimate.spacing() > kThinnestSlice;
}

bool make_pixels_finer(const Workshop& shop, Track& track) {
  const Estimate& estimate = track.estimate;
  const Index side = window_side(1.15 * static_cast<double>(estimate.side));
  const double radius =
      shop.fitter.setup().detector.disk.radius * static_cast<double>(estimate.oversampling);
  if (shop.options.window_px || side == estimate.side ||
      static_cast<double>(side) > 2 * kWidestWindow * radius)
    return false;
  shop.move(track, track.part, side, estimate.oversampling);
  return true;
}

bool widen_window(const Workshop& shop, Track& track) {
  const Estimate& estimate = track.estimate;
  const Index oversampling =
      shop.fitter.setup().detector.oversampling_for(1.5 * estimate.probe_width());
  if (shop.options.window_px || shop.options.oversampling || oversampling <= estimate.oversampling)
    return false;
  const Index wider = estimate.oversampling + 1;
  shop.move(track, track.part,
            window_side(static_cast<double>(estimate.side * wider) /
                        static_cast<double>(estimate.oversampling)),
            wider);
  return true;
}

bool free_probe(const Workshop& shop, Track& track) {
  add_modes(shop.fitter.model(track.estimate).pupil(), 1, track.estimate);
  return !shop.holds("probe") && shop.options.free_probe != false;
}

bool add_more_modes(const Workshop& shop, Track& track) {
  const Index modes = track.estimate.count_modes();
  const Index more = shop.options.modes.value_or(std::min(modes + 3, kMostAutomaticModes));
  if (shop.holds("probe") || shop.options.free_probe == false || more <= modes) return false;
  sort_modes(track.estimate);
  add_modes(shop.fitter.model(track.estimate).pupil(), more, track.estimate);
  return true;
}

bool part_slices(const Workshop& shop, Track& track) {
  if (track.estimate.specimen.slices() == 1) return false;
  const Index empty = shop.options.slices ? 0 : 1;
  add_layers(empty, empty, track.estimate);
  return true;
}

// Adds a quarter to each end of the stack that the specimen has reached.
bool deepen_stack(const Workshop& shop, Track& track) {
  constexpr double kReached = 0.25;  // of the strongest slice
  const Specimen& specimen = track.estimate.specimen;
  if (shop.options.slices || shop.holds("thickness") || specimen.layers.empty() ||
      specimen.slices() >= kMostAutomaticSlices)
    return false;
  const std::vector<double> profile = depth_profile(specimen);
  const auto more = [&](double end) {
    return end > kReached * std::ranges::max(profile) ? divide_up(specimen.slices(), 4) : 0;
  };
  const Index before = more(profile.front());
  const Index after = more(profile.back());
  add_layers(before, after, track.estimate);
  return before + after > 0;
}

// Those that make every later pass dearer come late.
constexpr std::array<Trial, 17> kTrials{{
    {"no_descan", 1, 0.005, false, drop_descan},
    {"larger_step", 1, 0.01, true, stretch_scan<true>},
    {"smaller_step", 1, 0.01, true, stretch_scan<false>},
    {"line_shifts", 1, 0.005, false, shift_lines},
    {"background", 1, 0.03, false, add_background},
    {"disordered_stack", 8, 0.05, false, stack_disorder},
    {"third_order", 1, 0.01, false,
     [](const Workshop& shop, Track& track) { return free_orders(shop, track, 3, 3); }},
    {"fifth_order", 1, 0.01, false,
     [](const Workshop& shop, Track& track) { return free_orders(shop, track, 4, 5); }},
    {"one_slice", 1, -0.01, false, take_one_slice},
    {"thinner_slices", 1, 0.03, true, slice_thinner},
    {"finer_pixels", 1, 0.03, true, make_pixels_finer},
    {"wider_window", 1, 0.06, false, widen_window},
    {"free_probe", 1, 0.01, false, free_probe},
    {"more_modes", 2, 0.03, true, add_more_modes},
    {"unequal_slices", 2, -0.3, false, part_slices},
    {"deeper_stack", 2, 0, true, deepen_stack},
    {"position_shifts", 1, 0.02, false, shift_positions},
}};

}  // namespace

bool open_trial(const Workshop& shop, Course& course) {
  for (; course.trial < kTrials.size(); ++course.trial) {
    Track changed = course.tracks[0];
    if (!kTrials.at(course.trial).change(shop, changed)) continue;
    const Window& window = shop.fitter.model(course.tracks[0].estimate).layout().window;
    // Losses over different pixels cannot be compared.
    if (shop.fitter.setup()
            .detector.layout(changed.estimate.side, changed.estimate.oversampling)
            .window.detector != window.detector)
      continue;
    changed.forget();
    course.tracks.push_back(std::move(changed));
    return true;
  }
  return false;
}

std::optional<bool> judge_trial(const Workshop& shop, Course& course) {
  const Trial& trial = kTrials.at(course.trial);
  constexpr double kMostDrift = 0.1;
  const Track& base = course.tracks[0];
  const Score& changed = course.tracks[1].score;
  // The estimate would have gone on improving with no change.
  const double anyway = std::clamp(std::fmax(base.gain, 0), 0.0, kMostDrift) *
                        std::sqrt(static_cast<double>(course.stage_passes));
  // A held-out pattern's own shift fits some of its noise, about one unit of loss.
  const double flattered =
      trial.change == shift_positions ? 1.5 * changed.misfit / changed.scale() : 0;
  const double gain = changed.gain_over(base.score) - anyway - flattered;
  const Options& options = shop.options;
  const bool given = (trial.change == add_more_modes && options.modes) ||
                     (trial.change == part_slices && options.slices) ||
                     (trial.change == free_probe && options.free_probe) ||
                     (trial.change == add_background && options.background);
  if (course.stage_passes < trial.passes &&
      (given || trial.passes > 2 || changed.gain_over(base.score) > trial.least_gain / 2))
    return std::nullopt;
  // A faint signal hardly fixes the scale, so a change of that is held against the whole loss.
  const bool stretches = trial.change == stretch_scan<true> || trial.change == stretch_scan<false>;
  const double least = trial.least_gain * (stretches ? changed.loss() / changed.scale() : 1);
  const bool is_simpler = trial.change == take_one_slice && !base.score.surely_beats(changed);
  // So many more unknowns would soak up a little of any misfit, so they must explain it.
  const bool soaks = trial.change == stack_disorder &&
                     find_unexplained(shop.fitter, course.tracks[1]) >= kMuchUnexplained;
  const bool helps =
      gain > least && !soaks && (trial.least_gain <= 0 || changed.surely_beats(base.score));
  const bool kept = given || is_simpler || helps;
  course.trials.emplace(trial.name, gain);
  if (!kept || !trial.repeats) ++course.trial;
  course.tracks.erase(course.tracks.begin() + (kept ? 0 : 1));
  return kept;
}

}  // namespace assay::ptycho
