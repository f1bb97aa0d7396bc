#include "ssb/fit/fit.h"

#include <tuple>
#include <utility>

#include "ssb/fit/branch.h"
#include "ssb/fit/broad.h"
#include "ssb/fit/errors.h"
#include "ssb/fit/settle.h"
#include "ssb/fit/signal.h"
#include "ssb/fit/warnings.h"

namespace assay::ssb {
namespace {

constexpr Index kRefinementSamples = 200;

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
struct Estimate {
  Strongest strongest;
  Settled settled;
  std::vector<Solution> trials;
  std::map<std::string, double> errors;
};

std::pair<Attempt, Strongest> rank_and_search(const PreparedScan& prepared,
                                              const Constraints& constraints,
                                              const StageClock& timed) {
  const FrequencyRanking ranking = timed("frequencies", [&] { return FrequencyRanking(prepared); });
  const Samples strongest =
      timed("frequencies", [&] { return ranking.strongest(kRefinementSamples); });
  return {timed("search", [&] { return find_signal(prepared, constraints, ranking, strongest); }),
          Strongest::among(strongest, ranking.noise_floor())};
}

Estimate estimate_optics(const PreparedScan& prepared, const Constraints& constraints,
                         const StageClock& timed) {
  Estimate found;
  Attempt attempt;
  std::tie(attempt, found.strongest) = rank_and_search(prepared, constraints, timed);
  attempt = timed("refine", [&] { return place_aliases(prepared, constraints, attempt); });
  found.settled = timed("refine", [&] { return settle(prepared.backend, constraints, attempt); });
  if (constraints.options().search == Search::broad) {
    BroadSearch broad = timed(
        "trials", [&] { return search_broadly(prepared, constraints, attempt, found.settled); });
    found.settled = broad.settled;
    found.trials = std::move(broad.trials);
  }
  if (found.settled.trusted_order > 0 && constraints.searching()) {
    found.errors = timed("errors", [&] {
      return measure_errors(prepared.backend, constraints, attempt, found.settled);
    });
  }
  return found;
}

}  // namespace

FoundOptics find_optics(const PreparedScan& prepared, const SearchOptions& options) {
  const Constraints constraints(
      options, {prepared.calibration.voltage_kV, prepared.calibration.semiangle_mrad});
  Fit fit;
  const StageClock timed{prepared.context, fit.seconds};
  const Estimate found = estimate_optics(prepared, constraints, timed);
  const Settled& settled = found.settled;
  Branch branch{settled.model, false, {}};
  if (settled.trusted_order > 0)
    branch = timed("branch", [&] { return choose_branch(prepared, constraints, settled.model); });
  const Model model = options.other_branch ? branch.model.other_branch() : branch.model;

  static_cast<Optics&>(fit) = constraints.report(model);
  fit.options = options;
  fit.trusted_order = settled.trusted_order;
  fit.rotation_resolved = branch.resolved && !options.other_branch;
  fit.agreement = settled.agreement;
  fit.signal_z = settled.signal;
  fit.explained = settled.explained;
  fit.errors = found.errors;
  fit.trials = tabulate_trials(found.trials, constraints, model);
  fit.warnings = word_warnings(constraints, settled, branch.warnings, model);
  return {std::move(fit), found.strongest};
}

}  // namespace assay::ssb
