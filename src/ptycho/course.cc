#include "ptycho/course.h"

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

using Stage = Course::Stage;

constexpr double kFineSlice = 1;  // in radians of defocus at the aperture's edge
constexpr double kMostFineSlices = 40;
constexpr double kSlowOnPatch = 0.03;
constexpr double kSlowOnWhole = 0.01;
constexpr Index kMostSettlingPasses = 12;

void enter(Stage stage, Course& course) {
  course.stage = stage;
  course.stage_passes = 0;
  course.stalls = 0;
  course.turn = stage == Stage::trial ? 1 : 0;
}

// Until the fit has converged, the held-out patterns ask for less of every penalty. So none goes
// far below its first guess.
void adapt_penalties(const Workshop& shop, Track& track) {
  constexpr double kBelowGuess = 4;
  if (track.fills) return;
  const Options& given = shop.options;
  const double least = first_penalties(shop, track).roughness / kBelowGuess;
  const auto adapt = [&](double& penalty, double pull, const std::optional<double>& held) {
    if (!held && pull != 0)
      penalty = std::clamp(pull > 0 ? 2 * penalty : penalty / 2, std::min(least, 100.0), 100.0);
  };
  adapt(track.penalties.roughness, track.pulls.roughness, given.roughness_penalty);
  adapt(track.penalties.amplitude, track.pulls.amplitude, given.amplitude_penalty);
  adapt(track.penalties.layers, track.pulls.layers, given.depth_penalty);
}

void slice_finely(const Workshop& shop, Track& track) {
  const double slices =
      std::clamp(std::ceil(track.estimate.numbers[kThickness] / kFineSlice), 2.0, kMostFineSlices);
  track.set_slices(shop.options.slices.value_or(static_cast<int>(slices)));
}

void go_to_patch(const Workshop& shop, Course& course) {
  const Options& options = shop.options;
  const Detector& detector = shop.fitter.setup().detector;
  Track& track = course.tracks[0];
  Estimate& estimate = track.estimate;
  Index oversampling =
      options.oversampling.value_or(detector.oversampling_for(estimate.probe_width()));
  while (options.window_px && oversampling > 1 &&
         *options.window_px < detector.least_side(oversampling))
    --oversampling;
  slice_finely(shop, track);
  track.penalties = first_penalties(shop, track);
  shop.move(track, Raster::Part::patch,
            options.window_px.value_or(detector.fine_side(oversampling)), oversampling);
  for (const auto& [order, symmetry, index] : stem::kTerms) {
    if (!shop.holds("probe") && (order == 2 || estimate.numbers.at(index) != 0))
      std::fill_n(&track.free.at(index), symmetry > 0 ? 2 : 1, true);
  }
  std::fill_n(&track.free[kAffine], 4, !shop.holds("positions"));
  if (!options.step)
    track.pace.rate = std::clamp(2 * track.pace.rate, course.full_rate / 2, course.full_rate);
  course.full_rate = track.pace.rate;
  track.pace.searching = false;
  track.fills = true;
  enter(Stage::settle, course);
}

void go_to_whole(const Workshop& shop, Course& course) {
  Track& track = course.tracks[0];
  const Raster& raster = shop.fitter.setup().raster;
  track.free[kThickness] = track.free[kTilt] = track.free[kTilt + 1] = false;
  if (raster.area(Raster::Part::whole).frames.size() > raster.area(track.part).frames.size()) {
    shop.move(track, Raster::Part::whole, track.estimate.side, track.estimate.oversampling);
    track.pace.rate = std::min(course.full_rate, 2 * track.pace.rate);
    track.fills = true;
  }
  track.part = Raster::Part::whole;
  enter(Stage::whole, course);
}

void go_to_trial(const Workshop& shop, Course& course) {
  if (open_trial(shop, course)) return enter(Stage::trial, course);
  go_to_whole(shop, course);
}

// The first settling ends at its second stall, and those after a trial at their first.
void plan_settling(const Workshop& shop, Course& course) {
  Track& track = course.tracks[0];
  const bool first = course.trials.empty();
  adapt_penalties(shop, track);
  if (track.gain < kSlowOnPatch) ++course.stalls;
  const bool done = course.stalls == (first ? 2 : 1) || course.stage_passes == kMostSettlingPasses;
  if (!shop.options.step && track.gain < (first && !done ? kSlowOnPatch : -kSlowOnPatch))
    track.pace.rate /= 2;
  if (first && !done) slice_finely(shop, track);
  if (done) go_to_trial(shop, course);
}

}  // namespace

const Track& Course::leader() const {
  if (stage != Stage::contest) return tracks[0];
  return *std::ranges::min_element(tracks, {}, &Track::standing);
}

bool Course::converged() const { return stage == Stage::whole && stalls >= kStallsToConverge; }

bool Workshop::holds(std::string_view what) const {
  return std::ranges::count(options.hold, what) > 0;
}

stem::Units Workshop::units() const {
  const stem::Calibration& calibration = fitter.setup().scan.calibration;
  return {calibration.voltage_kV, calibration.semiangle_mrad};
}

void Workshop::move(Track& track, Raster::Part part, Index side, Index oversampling,
                    double stretch) const {
  const Area& area = fitter.setup().raster.area(part);
  Estimate planned = track.estimate;
  planned.side = side;
  planned.oversampling = oversampling;
  (void)fitter.require_room(planned, specimen_for(fitter.setup(), planned, area).first, 0);
  regrid(fitter.context(), fitter.setup(), area, side, oversampling, stretch, track.estimate);
  track.part = part;
  track.forget();
}

Penalties first_penalties(const Workshop& shop, const Track& track) {
  constexpr double kElectrons = 50;
  const Setup& setup = shop.fitter.setup();
  const double pixels = std::abs(
      (shop.fitter.model(track.estimate).to_pixels() * setup.raster.steps()).determinant());
  const double dose = setup.detector.level * kPi * square(setup.detector.disk.radius) / pixels;
  const double weight = std::clamp(
      kElectrons * track.score.misfit / (dose * std::max(track.pace.confidence, 0.2)), 0.002, 2.0);
  const Options& given = shop.options;
  return {given.roughness_penalty.value_or(weight), given.amplitude_penalty.value_or(weight),
          given.depth_penalty.value_or(20 * weight)};
}

void slow_down(const Workshop& shop, Track& track, int& stalls) {
  if (!(track.gain < kSlowOnWhole)) return;
  ++stalls;
  if (stalls < kStallsToConverge && !shop.options.step) track.pace.rate /= 2;
}

void plan_next_pass(const Workshop& shop, Course& course) {
  if (course.stage == Stage::contest) {
    course.turn = (course.turn + 1) % std::ssize(course.tracks);
    if (course.turn == 0 && judge_contest(shop, course)) go_to_patch(shop, course);
    return;
  }
  ++course.stage_passes;
  if (course.stage == Stage::trial) {
    const std::optional<bool> kept = judge_trial(shop, course);
    if (!kept) return;
    course.misfits.push_back(course.tracks[0].score.misfit);
    return *kept ? enter(Stage::settle, course) : go_to_trial(shop, course);
  }
  Track& track = course.tracks[0];
  course.misfits.push_back(track.score.misfit);
  if (course.stage == Stage::settle) return plan_settling(shop, course);
  adapt_penalties(shop, track);
  slow_down(shop, track, course.stalls);
}

}  // namespace assay::ptycho
