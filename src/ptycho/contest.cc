// Which rotation, handedness and thickness predict a small area best.

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/course.h"
#include "ptycho/knob.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

// Thicknesses are in radians of defocus at the aperture's edge, of which the depth of field has pi.
constexpr double kUsualThickness = 10;
constexpr double kThinStart = 1.5;
constexpr double kCoarseSlice = 2;
constexpr Index kMostCoarseSlices = 24;
constexpr double kRoomToThicken = 4;  // in the probe's width
constexpr std::size_t kMostRivals = 12;
constexpr Index kMostContestPasses = 12;
constexpr double kSettled = 0.03;

bool faces_same_way(const Estimate& a, const Estimate& b, double within) {
  return a.transposed == b.transposed && std::cos(a.rotation - b.rotation) > std::cos(within);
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
      return faces_same_way(estimate, other, 4 * kDegree) && apart.norm() < 3;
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
  reslice(std::min(slices, kMostCoarseSlices), track.estimate);
}

// Whether `track` is too far behind to catch up. Early passes say little.
bool has_lost(const Track& track, const Track& best) {
  const Score& lead = best.score;
  const double margin = track.passes == 1   ? lead.loss()
                        : track.passes == 2 ? 0.2 * lead.loss()
                        : track.passes == 3 ? 0.1 * lead.loss()
                                            : 0.06 * lead.scale();
  const double hope =
      std::isnan(track.gain) ? lead.loss() : std::max(track.gain, 0.0) * track.score.scale();
  return track.score.loss() - lead.loss() > margin + (track.passes == 1 ? 0 : hope) &&
         lead.surely_beats(track.score);
}

}  // namespace

double widest_probe(const stem::KnownScan& scan, const Start& start, const Options& options) {
  double widest = 0;
  for (const Estimate& estimate : starting_estimates(scan, start, options))
    widest = std::max(widest, estimate.probe_width());
  return widest + kRoomToThicken;
}

void open_contest(const Workshop& shop, const Start& start, Course& course) {
  const Setup& setup = shop.fitter.setup();
  const Index oversampling = shop.options.oversampling.value_or(
      setup.detector.oversampling_for(course.probe_width - kRoomToThicken));
  course.resolved = start.resolved;
  for (Estimate& estimate : starting_estimates(setup.scan, start, shop.options)) {
    Track track{.estimate = std::move(estimate),
                .rival = std::ssize(course.tracks),
                .penalties = {0.02, 0.001},
                .pace = {shop.options.step.value_or(1), true}};
    std::fill_n(track.free.begin(), 3, !shop.holds("probe"));
    std::fill_n(&track.free[kTilt], 2, !shop.holds("tilt"));
    std::fill_n(&track.free[kAffine], 4, !shop.holds("positions"));
    track.free[kThickness] = !shop.holds("thickness");
    track.free[kBlur] = track.free[kGain] = true;
    slice_coarsely(track);
    shop.move(track, Raster::Part::small, setup.detector.coarse_side(oversampling), oversampling);
    course.tracks.push_back(std::move(track));
  }
  for (const char* column :
       {"rotation_deg", "transposed", "C10_nm", "thickness_nm", "misfit", "passes"})
    course.rivals[column].resize(course.tracks.size());
}

bool judge_contest(const Workshop& shop, Course& course) {
  std::vector<Track>& tracks = course.tracks;
  for (const Track& track : tracks) {
    const stem::Optics optics = optics_of(shop, track.estimate);
    const auto note = [&](const char* column, double value) {
      course.rivals[column][track.rival] = value;
    };
    note("rotation_deg", optics.rotation_deg);
    note("transposed", optics.transposed ? 1 : 0);
    note("C10_nm", optics.aberrations["C10_nm"]);
    note("thickness_nm", optics.depth_spread_nm);
    note("misfit", track.score.misfit);
    note("passes", static_cast<double>(track.passes));
  }
  const Track best = course.leader();
  course.misfits.push_back(best.score.misfit);
  const auto agrees = [&](const Track& track) {
    return faces_same_way(track.estimate, best.estimate, 10 * kDegree);
  };
  const std::size_t before = tracks.size();
  const bool had_others = !std::ranges::all_of(tracks, agrees);
  std::erase_if(tracks, [&](const Track& track) {
    return track.rival != best.rival &&
           (has_lost(track, best) || (agrees(track) && track.passes > 3));
  });
  // A winner that predicts hardly better than the mean pattern has shown nothing.
  if (had_others && tracks.size() < before && std::ranges::all_of(tracks, agrees))
    course.decided = best.score.loss() < best.score.flat_loss;

  bool settled = best.passes >= 3 || tracks.size() == 1;
  for (Track& track : tracks) {
    settled = settled && track.gain < kSettled && (track.passes >= 4 || tracks.size() == 1);
    if (track.gain < kSettled && !shop.options.step) track.pace.rate /= 2;
    slice_coarsely(track);
  }
  if (!settled && best.passes < kMostContestPasses) return false;
  // Among those that the patterns cannot tell apart, the earlier evidence decides.
  course.resolved = course.decided || (course.resolved && tracks[0].rival == 0);
  tracks.resize(1);
  return true;
}

}  // namespace assay::ptycho
