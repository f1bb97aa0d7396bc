#include "ptycho/checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/numbers.h"
#include "stem/spectrum_view.h"

namespace assay::ptycho {
namespace {

constexpr double kOverlappingStep = 0.6;
constexpr double kMostUnexplained = 0.05;

// Between neighbouring pixels of a slice, a step of over half a turn cannot be told from a smaller
// one. Strong columns that are pits have lost turns too.
bool is_wrapped(const Result& result) {
  constexpr Index kFew = 4;
  if (std::ranges::max(result.phase.values) > kPi && has_negative_atoms(result.phase)) return true;
  Index steps = 0;
  for (const Image<float>& slice : result.slices) {
    for (Index i = 1; i < slice.shape.size(); ++i)
      steps += i % slice.shape.columns > 0 && std::abs(slice.values[i] - slice.values[i - 1]) > kPi
                   ? 1
                   : 0;
  }
  return steps > kFew;
}

void warn(const Course& course, Result& result) {
  std::vector<std::string>& warnings = result.warnings;
  if (!result.finished) {
    warnings.push_back(fmt::format("The run was stopped {}; --resume continues it.",
                                   course.stage == Course::Stage::whole
                                       ? "before it had finished"
                                       : "while it worked on a patch of the scan"));
  }
  if (course.stage != Course::Stage::whole) return;
  if (result.unexplained >= 1) {
    warnings.emplace_back(
        "The reconstruction does not fit the data: it predicts held-out patterns no better than "
        "their mean does. "
        "The scan may have no signal, or a wrong calibration.");
  } else if (result.unexplained > kMostUnexplained) {
    warnings.push_back(fmt::format(
        "The reconstruction does not fit the data: it misses {:.0f}% of how held-out patterns "
        "vary, so the phase and the thickness may be wrong. {}",
        100 * result.unexplained,
        result.converged ? "Check the voltage, the semiangle and the scan's step and shape."
                         : "More passes may mend that."));
  }
  if (is_wrapped(result)) {
    warnings.emplace_back(
        "Heavy columns have lost whole turns of their phase, so they look hollow or dark, and the "
        "thickness is too small.");
  }
  if (!result.rotation_resolved) {
    warnings.emplace_back(
        "The data do not decide between this rotation and a rival, such as the one 180 degrees "
        "away, so the signs of the "
        "phase and of C10 may both be wrong. Settle it with --rotation, or with a --defocus-range "
        "of one sign.");
  }
  if (std::abs(result.optics.scale_excess) > kRadiusDoubt) {
    warnings.push_back(
        fmt::format("The patterns fit a scan step of {:.3g} angstroms and not {:.3g}, unless the "
                    "semiangle is off by as much.",
                    (1 + result.optics.scale_excess) * result.calibration.scan_step_A,
                    result.calibration.scan_step_A));
  }
}

}  // namespace

bool has_negative_atoms(const Image<float>& phase) {
  constexpr float kWrapped =
      3;  // a pit may have a spike in it, where the phase is whole turns too high
  constexpr double kSkewed = -0.2;
  const Index columns = phase.shape.columns;
  if (phase.shape.rows < 5) return false;
  const auto shifted = [&](Index by) {
    return Eigen::ArrayXf::Map(phase.values.data() + 2 * columns + by,
                               phase.shape.size() - 4 * columns)
        .min(kWrapped)
        .cast<double>();
  };
  const Eigen::ArrayXd peaks =
      4 * shifted(0) - shifted(2) - shifted(-2) - shifted(2 * columns) - shifted(-2 * columns);
  return peaks.cube().sum() < kSkewed * peaks.abs().cube().sum();
}

double find_unexplained(Fitter& fitter, const Track& track) {
  constexpr std::size_t kMostChecked = 128;
  const Setup& setup = fitter.setup();
  const Area& area = fitter.area(track);
  Estimate estimate = track.estimate;
  // With a shift of its own, a pattern of a crystal can find a match anywhere.
  for (std::size_t i = 0; i < area.held_out.size() && !estimate.shifts.empty(); ++i)
    estimate.shifts[area.held_out[i]] = {};
  const Index columns = setup.raster.shape().columns;
  const bool by_frames = setup.raster.steps().col(1).norm() < kOverlappingStep;
  std::vector<Index> frames;
  const std::size_t stride = divide_up(std::ssize(area.held_out), kMostChecked);
  for (std::size_t i = 0; i < area.held_out.size(); i += stride) {
    const Index frame = area.held_out[i];
    const Index next = !by_frames            ? frame
                       : frame % columns > 0 ? frame - 1
                                             : std::min(frame + 1, setup.raster.shape().size() - 1);
    if (!std::ranges::binary_search(setup.scan.findings.bad_frames, next))
      frames.insert(frames.end(), {frame, next});
  }
  const Evaluation& found = fitter.evaluate(estimate, frames, {.patterns = true});
  const Model& model = fitter.model(estimate);
  const Image<float> mean = model.layout().cut(setup.detector.mean);
  const auto& [weight, floor] = model.likelihood();
  const Index lag = by_frames ? 0 : 1;
  Eigen::ArrayXd shared = Eigen::ArrayXd::Zero(std::ssize(frames) / 2);
  Score modelled;
  Score flat;
  for (std::size_t v = 0; v < frames.size(); v += 2) {
    const std::array counts{fitter.counts(estimate, frames[v]),
                            fitter.counts(estimate, frames[v + 1])};
    modelled.losses.push_back(0);
    flat.losses.push_back(0);
    for (Index i = 0; i + lag < mean.shape.size(); ++i) {
      const double precision = weight.values[i] * weight.values[i + lag] /
                               (std::max(mean.values[i], mean.values[i + lag]) + floor.values[i]);
      const double own = counts[0].values[i];
      const double other = counts[1].values[i + lag];
      shared[static_cast<Index>(v / 2)] += precision * (own - found.patterns[v].values[i]) *
                                           (other - found.patterns[v + 1].values[i + lag]);
      modelled.losses.back() += precision * square(own - found.patterns[v].values[i]);
      flat.losses.back() += precision * square(own - mean.values[i]);
    }
  }
  if (!modelled.surely_beats(flat)) return 1;
  const double error =
      std::sqrt((shared - shared.mean()).square().sum()) / static_cast<double>(shared.size());
  const double missed = std::max(shared.mean() - 2 * error, 0.0);
  return missed / (missed + flat.loss() - modelled.loss());
}

void check_fit(const Workshop& shop, const Course& course, Result& result) {
  Fitter& fitter = shop.fitter;
  const Track& track = course.leader();
  result.misfit = fitter.score(track, false).misfit;
  result.unexplained = find_unexplained(fitter, track);
  const std::vector<Index>& held_out = fitter.area(track).held_out;
  const auto shown = std::span(held_out).subspan(held_out.size() / 2, 1);
  result.modelled_pattern = fitter.evaluate(track.estimate, shown, {.patterns = true}).patterns[0];
  result.shown_frame = shown[0];
  result.measured_pattern = fitter.counts(track.estimate, shown[0]);
  warn(course, result);
}

Rings correlate_rings(const Image<float>& a, const Image<float>& b, double pixel_A) {
  constexpr double kRingWidth = 2;  // in frequencies; the taper ties each to its neighbours
  constexpr double kTied = 7.5;  // frequencies to one independent value, with their mirror images
  constexpr double kSigmas = 4;  // a ring must also be beyond chance, since there are many
  constexpr Index kLongestSide = 4096;
  const Image<Complex> first = stem::tapered_spectrum(a, kLongestSide);
  const Image<Complex> second = stem::tapered_spectrum(b, kLongestSide);
  const Shape shape = first.shape;
  const double width =
      std::max(kRingWidth / static_cast<double>(std::min(shape.rows, shape.columns)), 0.005);
  std::vector<Eigen::Array4d> sums(static_cast<std::size_t>(0.5 / width), Eigen::Array4d::Zero());
  for (Index i = 1; i < shape.size(); ++i) {
    const Vector2 frequency = stem::point(signed_frequency(i / shape.columns, shape.rows),
                                          signed_frequency(i % shape.columns, shape.columns))
                                  .cwiseQuotient(stem::point(shape.rows, shape.columns));
    const auto ring = static_cast<std::size_t>(frequency.norm() / width);
    if (ring < sums.size())
      sums[ring] += Eigen::Array4d((first.values[i] * std::conj(second.values[i])).real(),
                                   std::norm(first.values[i]), std::norm(second.values[i]), 1);
  }
  Rings rings;
  for (std::size_t ring = 0; ring < sums.size(); ++ring) {
    const double frequency = (static_cast<double>(ring) + 0.5) * width / pixel_A;
    const double correlation = sums[ring][0] / std::sqrt(sums[ring][1] * sums[ring][2] + 1e-300);
    const double chance = std::sqrt(kTied / std::max(sums[ring][3], 1.0));
    const double half_bit = (0.2071 + 1.9102 * chance) / (1.2071 + 0.9102 * chance);
    const double threshold = std::max(half_bit, std::tanh(kSigmas * chance / std::numbers::sqrt2));
    rings.table["frequency_inv_A"].push_back(frequency);
    rings.table["correlation"].push_back(correlation);
    rings.table["threshold"].push_back(threshold);
    if (correlation > threshold) rings.resolution_A = 1 / frequency;
  }
  return rings;
}

}  // namespace assay::ptycho
