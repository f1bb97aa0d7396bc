#include "ssb/fit/fit.h"

#include <utility>

#include "core/numbers.h"
#include "ssb/fit/aliases.h"
#include "ssb/fit/branch.h"
#include "ssb/fit/broad.h"
#include "ssb/fit/defocus_plane.h"
#include "ssb/fit/errors.h"
#include "ssb/fit/rivals.h"
#include "ssb/fit/warnings.h"

namespace assay::ssb {
namespace {

// Runs each stage under its name, for the progress callback and for Fit::seconds.
struct StageClock {
  Context& context;
  std::map<std::string, double>& seconds;

  template <typename Work>
  auto operator()(const char* name, const Work& work) const {
    const Context::Stage stage(context, name, seconds);
    return work();
  }
};

// All that comes from the samples. They are released before the branch needs memory for an image.
struct SampleFindings {
  Drawn strongest;
  Model model;
  Score score;
  std::vector<Solution> rivals;  // with their agreements as shares, like the trials
  std::vector<Solution> trials;
  Uncertainty uncertainty;
};

void add_contrast(const PreparedScan& prepared, const Settled& settled, const Noise& noise,
                  SampleFindings& found) {
  if (settled.absorption == Absorption::ignored) return;
  const Contrast contrast =
      settled.choice
          ? measure_contrast(settled.choice->estimate.agreement, settled.choice->estimate.noise)
          : measure_contrast(
                prepared.backend.prepare_instrument(settled.samples, Absorption::fitted)
                    ->agreement(settled.model),
                noise.smooth);
  if (contrast.is_needed()) found.model.amplitude_contrast = contrast.value;
  if (!settled.choice) return;
  if (contrast.is_needed()) {
    found.uncertainty.errors["amplitude_contrast"] = contrast.error;
  } else {
    found.uncertainty.upper_bounds["amplitude_contrast"] =
        std::abs(contrast.value) + 2 * contrast.error;
  }
}

void add_plane(const PreparedScan& prepared, const Constraints& constraints, const Settled& settled,
               SampleFindings& found) {
  if (settled.score.explains_too_little()) return;
  const auto plane =
      find_defocus_plane(prepared, settled.samples, settled.absorption, settled.choice->estimate);
  if (!plane) return;
  found.model = with_plane(found.model, *plane, constraints.is_given(kSpread));
  auto& errors = found.uncertainty.errors;
  errors["defocus_slope_row"] = plane->error[0] / constraints.units().radians_per_slope();
  errors["defocus_slope_column"] = plane->error[1] / constraints.units().radians_per_slope();
  const Values values = values_of(found.model);
  for (const Parameter& row : parameters()) {
    if ((row.group == Group::depth || row.group == Group::spread) && values[row.index] == 0)
      errors.erase(std::string(row.names[0]));
  }
}

Contest settle_near(const PreparedScan& prepared, const Constraints& constraints,
                    const Attempt& attempt, const Model& known) {
  Model start{
      .rotation = known.rotation, .transposed = known.transposed, .blur = attempt.first_order.blur};
  start.coefficients.head<3>() = known.coefficients.head<3>();
  return {settle(prepared, constraints, {attempt.drawn, start, start, attempt.signal},
                 constraints.top_order()),
          {}};
}

SampleFindings estimate_optics(const PreparedScan& prepared, const Constraints& constraints,
                               const std::optional<Optics>& known, const StageClock& timed) {
  SampleFindings found;
  const Attempt attempt = [&] {
    const FrequencyRanking ranking =
        timed("frequencies", [&] { return FrequencyRanking(prepared); });
    const Drawn strongest =
        timed("frequencies", [&] { return ranking.strongest(kRefinementSamples); });
    found.strongest = kept_part(strongest);
    return timed("search", [&] { return find_signal(prepared, constraints, ranking, strongest); });
  }();
  Contest contest = timed("refine", [&] {
    return known ? settle_near(prepared, constraints, attempt, constraints.units().to_model(*known))
                 : hold_contest(prepared, constraints, attempt);
  });
  Settled& settled = contest.winner;
  if (constraints.options().search == Search::broad && !known) {
    BroadSearch broad =
        timed("trials", [&] { return search_broadly(prepared, constraints, attempt, settled); });
    settled = std::move(broad.settled);
    found.trials = std::move(broad.trials);
  }
  found.model = settled.model;
  found.score = settled.score;
  for (const Settled& rival : contest.rivals)
    found.rivals.push_back({rival.model, rival.score.agreement});
  timed("errors", [&] {
    if (settled.choice) {
      found.uncertainty = measure_uncertainty(constraints, *settled.choice);
      add_plane(prepared, constraints, settled, found);
    }
    add_contrast(prepared, settled, attempt.drawn.noise, found);
  });
  return found;
}

void add_score(const Constraints& constraints, const Score& score, Fit& fit) {
  fit.trusted_order = score.has_signal() ? 1 : 0;
  fit.agreement = score.agreement;
  fit.signal_z = score.signal;
  fit.explained = score.explained;
  std::ranges::copy(word_score(constraints, score), std::back_inserter(fit.warnings));
}

// A thick crystal shades its own disk, which passes for blur.
void add_blur(const RimBlur& blur, const Score& score, Fit& fit) {
  constexpr double kShading = 0.35;  // the usual variance, for each part that is left unexplained
  const auto [width, error, bound] = blur;
  if (width == 0 || score.explains_too_little()) {
    fit.detector_blur_px = 0;
    if (bound > 0) fit.upper_bounds["detector_blur_px"] = bound;
    return;
  }
  const double of_specimen = kShading * (1 - score.explained.value_or(1));
  fit.errors["detector_blur_px"] =
      std::hypot(error, width - std::sqrt(std::max(0.0, square(width) - of_specimen)));
}

// Each rival comes with the model 180 degrees away, since nothing has chosen between them.
void add_rivals(const Constraints& constraints, const SampleFindings& found, const Branch& branch,
                Fit& fit) {
  const auto add = [&](const Model& model, double agreement) {
    const Values values = values_of(constraints.report(model));
    for (const Parameter& row : parameters()) {
      for (int i = 0; i < row.size() && row.in_optics; ++i)
        fit.rivals[std::string(row.names.at(i))].push_back(values[row.index + i]);
    }
    fit.rivals["transposed"].push_back(model.transposed ? 1 : 0);
    fit.rivals["agreement"].push_back(agreement);
  };
  if (!branch.resolved && constraints.searching() && constraints.allows_other_branch(branch.model))
    add(fit.options.other_branch ? branch.model : branch.model.other_branch(), fit.agreement);
  std::vector<Optics> named;
  for (const auto& [model, agreement] : found.rivals) {
    add(model, agreement);
    if (constraints.allows_other_branch(model)) add(model.other_branch(), agreement);
    named.push_back(constraints.report(model));
  }
  if (!named.empty()) fit.warnings.push_back(word_rivals(named));
}

}  // namespace

FoundOptics find_optics(const PreparedScan& prepared, const SearchOptions& options,
                        const std::optional<Optics>& known) {
  const Constraints constraints(
      options, {prepared.calibration.voltage_kV, prepared.calibration.semiangle_mrad},
      prepared.blur.width);
  Fit fit;
  const StageClock timed{prepared.context, fit.seconds};
  SampleFindings found = estimate_optics(prepared, constraints, known, timed);
  const bool has_signal = found.score.has_signal();
  Branch branch{found.model, known.has_value(), {}};
  if (has_signal && !known)
    branch = timed("branch",
                   [&] { return choose_branch(prepared, constraints, found.model, found.score); });
  const Model model = options.other_branch ? branch.model.other_branch() : branch.model;

  static_cast<Optics&>(fit) = constraints.report(model);
  fit.options = options;
  if (options.tilt == true && model.depth == 0) {
    fit.warnings.emplace_back(
        "The data show no depth to the specimen, and so no tilt; both are reported as zero.");
  }
  add_score(constraints, found.score, fit);
  if (has_signal && !found.score.explains_too_little())
    fit.trusted_order = found.uncertainty.trusted_order;
  fit.rotation_resolved = branch.resolved && found.rivals.empty() && !options.other_branch;
  fit.errors = std::move(found.uncertainty.errors);
  fit.upper_bounds = std::move(found.uncertainty.upper_bounds);
  if (!options.detector_blur_px && constraints.searching())
    add_blur(prepared.blur, found.score, fit);
  fit.trials = tabulate_trials(found.trials, constraints, model);
  std::ranges::copy(word_scale(fit, found.uncertainty, prepared.calibration),
                    std::back_inserter(fit.warnings));
  if (has_signal) add_rivals(constraints, found, branch, fit);
  std::ranges::copy(branch.warnings, std::back_inserter(fit.warnings));
  if (!constraints.admits(model.coefficients[0]))
    fit.warnings.emplace_back("The best defocus lies outside the range that was given.");
  return {std::move(fit), std::move(found.strongest)};
}

Fit score_optics(const PreparedScan& prepared, const Optics& optics, const Drawn& strongest) {
  Fit fit;
  static_cast<Optics&>(fit) = optics;
  fit.options = {Search::none, optics.rotation_deg, optics.transposed, {}};
  for (const std::string_view name : Aberrations::kNames) {
    if (optics.aberrations[name] != 0)
      fit.options.aberrations.emplace(name, optics.aberrations[name]);
  }
  const Constraints constraints(
      fit.options, {prepared.calibration.voltage_kV, prepared.calibration.semiangle_mrad});
  const Model model = constraints.units().to_model(optics);
  const Backend& backend = prepared.backend;
  const auto score_on = [&](Drawn drawn) {
    unfold_aliases(backend, prepared.geometry, model, drawn.noise.floor, drawn.samples);
    return score_model(backend, drawn, model, signal_score(prepared, drawn.samples, model),
                       Absorption::fitted)
        .score;
  };
  Score score = score_on(strongest);
  if (!score.has_signal() && !score.explained)
    score = score_on(draw_low_band(prepared, FrequencyRanking(prepared)));
  add_score(constraints, score, fit);
  return fit;
}

}  // namespace assay::ssb
