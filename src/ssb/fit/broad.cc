#include "ssb/fit/broad.h"

#include <algorithm>
#include <cmath>

#include "ssb/fit/tpe.h"

namespace assay::ssb {
namespace {

constexpr std::size_t kStarts = 8;
constexpr double kClearGain = 1e-3;        // of the agreement
constexpr double kAlikeWavefronts = 0.25;  // radians rms

// The bounds of the parameters that the search moves, as a unit cube.
class Box {
 public:
  Box(const Constraints& constraints, const Model& centre, const Scope& scope)
      : constraints_(constraints), centre_(centre), scope_(scope) {
    const Values values = values_of(centre);

    for (const Parameter& row : parameters()) {
      const double reach = row.bound(&Bounds::reach, constraints.units());
      if (reach == 0 || !scope.has(row.group)) continue;
      for (int index = row.index; index < row.index + row.size(); ++index) {
        const double start = row.signless ? std::abs(values[index]) : values[index];
        const double low = std::max(start - reach, row.bound(&Bounds::lowest, constraints.units()));
        sides_.push_back({index, low, 2 * reach});
        middle_.push_back(std::clamp((start - low) / (2 * reach), 0.0, 1.0));
      }
    }
  }

  [[nodiscard]] Index dimensions() const { return std::ssize(sides_); }
  [[nodiscard]] const std::vector<double>& middle() const { return middle_; }

  // With the given values in place of the point's.
  [[nodiscard]] Model at(const std::vector<double>& point) const {
    Values values = values_of(centre_);
    for (Index i = 0; i < dimensions(); ++i)
      values[sides_[i].index] = sides_[i].low + sides_[i].width * point[i];
    const FreeNumbers free(constraints_, with_values(centre_, values), scope_);
    return free.at(free.origin()).model;
  }

 private:
  struct Side {
    int index;
    double low;
    double width;
  };

  const Constraints& constraints_;
  Model centre_;
  Scope scope_;
  std::vector<Side> sides_;
  std::vector<double> middle_;
};

bool alike(const Model& a, const Model& b, const Units& units) {
  const Values apart = values_of(a) - values_of(b);
  for (const Parameter& row : parameters()) {
    const double resolution = row.bound(&Bounds::resolution, units);
    if (resolution > 0 && pair_of(row, apart).norm() >= resolution) return false;
  }
  return wavefront_rms(a.coefficients - b.coefficients) < kAlikeWavefronts;
}

// The first trial is `centre`.
std::vector<Solution> run_trials(const Context& context, const AgreementKernel& kernels,
                                 const Constraints& constraints, const Model& centre,
                                 const Scope& scope, LogDensities* densities) {
  const SearchOptions& options = constraints.options();
  const Box box(constraints, centre, scope);
  Tpe proposer(box.dimensions(), options.seed, densities);
  std::vector<Solution> trials;
  for (int i = 0; i < options.trials; ++i) {
    context.poll(static_cast<double>(i) / options.trials);
    const std::vector<double> point = i == 0 ? box.middle() : proposer.propose();
    const Model model = i == 0 ? centre : box.at(point);
    trials.push_back({model, kernels.agreement(model).total});
    proposer.record(point, trials.back().agreement);
  }
  return trials;
}

// The best trials after the first, no two of which are alike.
std::vector<Model> distinct_trials(std::vector<Solution> trials, const Units& units) {
  std::vector<Model> chosen{trials.front().model};
  std::ranges::stable_sort(trials, std::greater(), &Solution::agreement);
  for (const Solution& trial : trials) {
    const auto same = [&](const Model& other) { return alike(trial.model, other, units); };
    if (chosen.size() <= kStarts && std::ranges::none_of(chosen, same))
      chosen.push_back(trial.model);
  }
  return {chosen.begin() + 1, chosen.end()};
}

}  // namespace

BroadSearch search_broadly(const PreparedScan& prepared, const Constraints& constraints,
                           const Attempt& attempt, const Settled& standard) {
  Scope scope = standard.choice ? standard.choice->estimate.scope.without(Group::rim)
                                : Scope::of(standard.model, 1);
  for (int order = 2; order <= kHighestOrder; ++order) scope = scope.with(group_of_order(order));
  if (constraints.options().tilt == true) scope = scope.with(Group::depth);
  const Refiner on_all(prepared.backend, standard.samples, constraints, standard.absorption);
  BroadSearch search{
      standard,
      run_trials(prepared.context, on_all.kernels(), constraints, standard.model, scope,
                 prepared.uses_reference ? reference::log_densities : cpu::log_densities)};
  Solution best = on_all.refine(standard.model, {scope});
  bool improved = false;
  for (const Model& start : distinct_trials(search.trials, constraints.units())) {
    const Solution found = on_all.refine(start, {scope});
    if (found.agreement <= (1 + kClearGain) * best.agreement) continue;
    best = found;
    improved = true;
  }
  for (Solution& trial : search.trials)
    trial.agreement = share_of_power(standard.samples, trial.agreement);
  if (!improved) return search;

  Model thin = constraints.given();
  thin.coefficients = best.model.coefficients;
  thin.rotation = best.model.rotation;
  thin.transposed = best.model.transposed;
  const Model first_order =
      Refiner(prepared.backend, standard.samples, constraints).refine(thin, 1).model;
  Settled settled = settle(prepared, constraints,
                           {attempt.drawn, first_order, thin, attempt.signal}, kHighestOrder);
  if (settled.score.agreement > standard.score.agreement) search.settled = std::move(settled);
  return search;
}

std::map<std::string, std::vector<double>> tabulate_trials(const std::vector<Solution>& trials,
                                                           const Constraints& constraints,
                                                           const Model& reported) {
  std::map<std::string, std::vector<double>> columns;
  for (const auto& [model, agreement] : trials) {
    const bool flipped = std::cos(model.rotation - reported.rotation) < 0;
    const Values values = values_of(constraints.report(flipped ? model.other_branch() : model));
    for (const Parameter& row : parameters()) {
      if (row.bounds.reach == 0) continue;
      for (int i = 0; i < row.size(); ++i)
        columns[std::string(row.names.at(i))].push_back(values[row.index + i]);
    }
    columns["agreement"].push_back(agreement);
  }
  return columns;
}

}  // namespace assay::ssb
