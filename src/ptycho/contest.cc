// Which rotation, handedness and thickness predict a small area best.

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/checks.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

// Thicknesses are in radians of defocus at the aperture's edge, of which the depth of field has pi.
constexpr double kUsualThickness = 10;
constexpr double kThinStart = 1;
constexpr double kTellingThickness = 2.5;
constexpr double kCoarseSlice = 2;
constexpr Index kMostCoarseSlices = 24;
constexpr double kRoomToThicken = 4;  // in the probe's width
constexpr std::size_t kMostRivals = 12;
constexpr Index kMostContestPasses = 12;
constexpr double kLeastRoughness = 0.02;
constexpr double kSettled = 0.03;
constexpr double kSameWay = 10 * kDegree;

bool faces_same_way(const Estimate& a, const Estimate& b, double within) {
  return a.transposed == b.transposed && std::cos(a.rotation - b.rotation) > std::cos(within);
}

bool is_twin(const Estimate& a, const Estimate& b) {
  return a.transposed == b.transposed && -std::cos(a.rotation - b.rotation) > std::cos(kSameWay);
}

std::vector<Estimate> starting_estimates(const stem::KnownScan& scan, const Start& start,
                                         const Options& options) {
  const stem::Units units(scan.calibration.voltage_kV, scan.calibration.semiangle_mrad);
  std::vector<Estimate> estimates;
  for (const stem::Optics& optics : start.rivals) {
    Estimate estimate = estimate_from(units.to_model(optics));
    double& thickness = estimate.numbers[kThickness];
    if (options.thickness_nm) {
      thickness = *options.thickness_nm * units.radians_per_nm(1);
    } else if (std::ranges::count(options.hold, "thickness") == 0) {
      thickness = start.thin || thickness > kUsualThickness / 2 ? std::max(thickness, kThinStart)
                                                                : kUsualThickness;
    }
    const auto same = [&](const Estimate& other) {
      const Eigen::Vector3d apart =
          Eigen::Vector3d(estimate.numbers.data()) - Eigen::Vector3d(other.numbers.data());
      return faces_same_way(estimate, other, 4 * kDegree) && apart.norm() < 3 &&
             estimate.is_rescaled() == other.is_rescaled();
    };
    if (estimates.size() < kMostRivals && std::ranges::none_of(estimates, same))
      estimates.push_back(estimate);
  }
  return estimates;
}

void slice_coarsely(Track& track) {
  const double thickness = track.estimate.numbers[kThickness];
  const auto slices = static_cast<Index>(
      std::max(std::ceil(thickness / kCoarseSlice), std::clamp(std::ceil(thickness), 2.0, 5.0)));
  track.set_slices(std::min(slices, kMostCoarseSlices));
}

// Whether `track` is too far behind to catch up. Early passes say little, and so do those whose
// steps were too long.
bool has_lost(const Track& track, const Track& best) {
  constexpr double kSlowest = 0.2;
  if (!(track.gain >= 0) && track.pace.rate > kSlowest) return false;
  const Score& lead = best.score;
  const double margin = track.passes == 1   ? lead.loss()
                        : track.passes == 2 ? 0.2 * lead.loss()
                        : track.passes == 3 ? 0.1 * lead.loss()
                                            : 0.06 * lead.scale();
  const double hope = track.passes == 1 ? 0 : std::fmax(track.gain, 0) * track.score.scale();
  return track.score.loss() - lead.loss() > margin + hope && lead.surely_beats(track.score);
}

// Gives an empty specimen the background with which it makes the mean pattern.
void match_mean_pattern(Fitter& fitter, Track& track) {
  const Image<float>& vacuum =
      fitter
          .evaluate(track.estimate, std::span(fitter.area(track).frames).first(1),
                    {.patterns = true})
          .patterns[0];
  const auto [top, left] = fitter.model(track.estimate).layout().first_pixel;
  Image<float> background = fitter.setup().detector.mean;
  for (Index i = 0; i < vacuum.shape.size(); ++i)
    background(top + i / vacuum.shape.columns, left + i % vacuum.shape.columns) -= vacuum.values[i];
  std::ranges::replace_if(
      background.values, [](float value) { return std::isnan(value); }, 0.0F);
  track.estimate.background = std::move(background);
}

void enter_rival(const Workshop& shop, Estimate estimate, Course& course) {
  const Detector& detector = shop.fitter.setup().detector;
  const Index oversampling = shop.options.oversampling.value_or(
      detector.oversampling_for(course.probe_width - kRoomToThicken));
  Track track{.estimate = std::move(estimate),
              .rival = std::ssize(course.rivals["passes"]),
              .penalties = {kLeastRoughness, 0.001},
              .pace = {course.full_rate, true}};
  std::fill_n(track.free.begin(), 3, !shop.holds("probe"));
  std::fill_n(&track.free[kTilt], 2, !shop.holds("tilt"));
  track.free[kAffine] =
      !shop.holds("positions");  // only the turn: coarse pixels would bias the rest
  track.free[kThickness] = !shop.holds("thickness");
  track.free[kBlur] = !shop.holds("blur");
  track.free[kGain] = true;
  slice_coarsely(track);
  shop.move(track, Raster::Part::small, detector.coarse_side(oversampling), oversampling);
  if (course.has_background) match_mean_pattern(shop.fitter, track);
  course.tracks.push_back(std::move(track));
  for (const char* column :
       {"rotation_deg", "transposed", "C10_nm", "thickness_nm", "misfit", "passes"})
    course.rivals[column].push_back(0);
}

void note_standing(const Workshop& shop, const Track& track, Course& course) {
  const stem::Optics optics = optics_of(shop, track.estimate);
  const auto note = [&](const char* column, double value) {
    course.rivals[column].at(track.rival) = value;
  };
  note("rotation_deg", optics.rotation_deg);
  note("transposed", optics.transposed ? 1 : 0);
  note("C10_nm", optics.aberrations["C10_nm"]);
  note("thickness_nm", optics.depth_spread_nm);
  note("misfit", track.score.misfit);
  note("passes", static_cast<double>(track.passes));
}

// Heavy columns repeat their pattern with depth, so a thick crystal can stick at a third of its
// thickness. If the leader explains little, it and its twin start again from much thicker.
bool enter_thicker(const Workshop& shop, const Track& best, Course& course) {
  constexpr double kThickStart = 20;
  if (!course.may_thicken || best.score.loss() < best.score.flat_loss / 2) return false;
  course.may_thicken = false;
  std::vector<Estimate> entered;
  for (Estimate start : course.starts) {
    const auto same = [&](const Estimate& other) {
      return faces_same_way(start, other, kSameWay) && start.is_rescaled() == other.is_rescaled();
    };
    const bool leads =
        faces_same_way(start, best.estimate, kSameWay) || is_twin(start, best.estimate);
    if (!leads || std::ranges::any_of(entered, same)) continue;
    start.numbers[kThickness] = std::max(kThickStart, 1.7 * best.estimate.numbers[kThickness]);
    entered.push_back(start);
    enter_rival(shop, start, course);
  }
  return true;
}

// If the mean pattern predicts better than any rival, it holds something that a disk and a specimen
// cannot make. The thickness would only grow to mimic that.
bool start_again_with_background(const Workshop& shop, const Track& best, Course& course) {
  if (course.has_background || shop.options.background == false || best.passes != 3 ||
      best.score.loss() < best.score.flat_loss)
    return false;
  course.has_background = true;
  course.may_thicken = false;
  course.tracks.clear();
  course.rivals.clear();
  for (Estimate start : course.starts) {
    if (!shop.options.thickness_nm && !shop.holds("thickness"))
      start.numbers[kThickness] = kThinStart;
    enter_rival(shop, start, course);
  }
  return true;
}

}  // namespace

double widest_probe(const stem::KnownScan& scan, const Start& start, const Options& options) {
  double widest = 0;
  for (const Estimate& estimate : starting_estimates(scan, start, options))
    widest = std::max(widest, estimate.probe_width());
  return widest + kRoomToThicken;
}

void open_contest(const Workshop& shop, const Start& start, Course& course) {
  constexpr double kWideProbe = 12;  // in radians of defocus; a sharper one needs shorter steps
  course.resolved = start.resolved;
  course.is_weak = start.thin;
  course.starts = starting_estimates(shop.fitter.setup().scan, start, shop.options);
  course.may_thicken = !start.thin && !shop.holds("thickness");
  const double defocus = Eigen::Vector3d(course.starts[0].numbers.data()).norm();
  course.full_rate = shop.options.step.value_or(std::clamp(defocus / kWideProbe, 0.4, 1.0));
  for (const Estimate& estimate : course.starts) enter_rival(shop, estimate, course);
}

bool judge_contest(const Workshop& shop, Course& course, bool until_decided) {
  std::vector<Track>& tracks = course.tracks;
  for (const Track& track : tracks) note_standing(shop, track, course);
  const Track best = course.leader();
  course.misfits.push_back(best.score.misfit);
  if (start_again_with_background(shop, best, course)) return false;
  const auto agrees = [&](const Track& track) {
    return faces_same_way(track.estimate, best.estimate, kSameWay);
  };
  // Only depth tells a rotation from its twin, whose phase is the negative. Where the leader's
  // atoms are pits, its lower loss is the coarse model's error.
  const bool rules_out_twin = best.estimate.numbers[kThickness] > kTellingThickness &&
                              !has_negative_atoms(best.estimate.specimen.phase);
  std::erase_if(tracks, [&](const Track& track) {
    const bool is_spare = agrees(track) && track.passes > 3 && track.gain < kSettled;
    return track.rival != best.rival &&
           (is_spare ||
            (has_lost(track, best) && (rules_out_twin || !is_twin(track.estimate, best.estimate))));
  });
  // A winner that predicts hardly better than the mean pattern has shown nothing.
  const auto differs = [&](const Estimate& start) {
    return !faces_same_way(start, best.estimate, kSameWay);
  };
  course.decided = std::ranges::any_of(course.starts, differs) &&
                   std::ranges::all_of(tracks, agrees) && best.score.loss() < best.score.flat_loss;

  // Those that started together go at one rate, since a lower one would itself lower the loss.
  const auto is_slow = [](const Track& track) { return track.gain < kSettled; };
  const auto is_worse = [](const Track& track) { return track.gain < -kSettled; };
  const Index passes = tracks.back().passes;
  const bool settled =
      std::ranges::all_of(tracks, is_slow) &&
      (passes >= 4 || (tracks.size() == 1 && best.score.loss() < best.score.flat_loss));
  const std::span newest(std::ranges::find(tracks, passes, &Track::passes), tracks.end());
  double rate = INFINITY;
  for (const Track& track : newest) rate = std::min(rate, track.pace.rate);
  if (!shop.options.step &&
      (std::ranges::all_of(newest, is_slow) || std::ranges::any_of(newest, is_worse)))
    rate = std::max(rate / 2, std::min(rate, 0.1));
  for (Track& track : newest) track.pace.rate = rate;
  const double roughness = std::max(kLeastRoughness, first_penalties(shop, best).roughness);
  for (Track& track : tracks) {
    track.penalties.roughness = roughness;
    slice_coarsely(track);
  }
  const bool over = settled || passes >= kMostContestPasses || (until_decided && course.decided);
  if ((over || passes >= 5) && enter_thicker(shop, best, course)) return false;
  if (!over) return false;
  // Among those that the patterns cannot tell apart, the earlier evidence decides.
  // That evidence is weak in a strong specimen, whose atoms may then speak.
  const auto is_upright = [](const Track& track) {
    return !has_negative_atoms(track.estimate.specimen.phase);
  };
  const auto upright = std::ranges::find_if(tracks, is_upright);
  const Estimate first =
      (course.is_weak || upright == tracks.end() ? tracks[0] : *upright).estimate;
  std::erase_if(
      tracks, [&](const Track& track) { return !faces_same_way(track.estimate, first, kSameWay); });
  tracks = {course.leader()};
  course.resolved =
      course.decided ||
      (course.resolved && faces_same_way(tracks[0].estimate, course.starts[0], kSameWay));
  return true;
}

}  // namespace assay::ptycho
