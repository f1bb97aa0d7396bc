#include "msrm/bayesian/optimizer.h"
#include "msrm/bayesian/shared.h"
#include "msrm/bayesian/starts.h"
#include "msrm/call.h"

namespace assay::msrm::bayesian {
namespace {

// The group's parameters in the joint layout, with `free` marking all the others.
VectorXd embed(const Layout& group, const VectorXd& x, const Layout& joint, VectorXd& free) {
  VectorXd whole = VectorXd::Zero(joint.size());
  free.setOnes(joint.size());
  const auto copy = [&](Index from, Index to, Index count) {
    whole.segment(to, count) = x.segment(from, count);
    free.segment(to, count).setZero();
  };
  for (Index p = 0; p < std::ssize(group.pairs); ++p) {
    const auto& [participant, modality, first, count] = group.pairs[p];
    const Index q = joint.pair_of(participant, modality);
    if (joint.pairs[q].features != count || joint.factors != group.factors)
      reject("The data of {} is not what the group was fitted to.",
             describe(participant, modality));
    const Index place = joint.pairs[q].first_feature;
    copy(first * group.factors, place * group.factors, count * group.factors);
    copy(group.first_offset() + first, joint.first_offset() + place, count);
    copy(group.first_noise() + p, joint.first_noise() + q, 1);
  }
  if (!std::ranges::equal(group.responses, joint.responses, {}, &Responses::value_type::first,
                          &Responses::value_type::first) ||
      group.timing.size() != joint.timing.size())
    reject("A newcomer can have only modalities that the group has.");
  copy(group.first_timing(), joint.first_timing(), std::ssize(group.timing));
  return whole;
}

}  // namespace

std::vector<Start> Problem::search(const Execution& execution, std::span<const Index> only) const {
  const Design& design = shared_->design;
  const std::vector<Index> chosen = choose_tasks("start", design.settings.search.starts, only);
  const std::optional<Learned>& learned = settings().learned;
  const bool was_piloted = learned && std::ssize(learned->start) == design.layout.size();
  std::vector<Kernels> scanned;
  if (!was_piloted && has_relative_lag(design.layout.responses) &&
      position(chosen, 0) < std::ssize(chosen)) {
    Context context(execution);
    const std::lock_guard lock(shared_->mutex);
    scanned = shared_->lag_judge(context).suggest_starts();
  }
  std::vector<Start> starts(chosen.size());
  run_tasks(execution, "search", std::ssize(chosen), [&](Index i, LongTask& task) {
    Optimizer optimizer(design, VectorXd::Ones(design.layout.size()), task);
    const bool is_first = chosen[i] == 0;
    const double known =
        was_piloted ? Objective(design).value(view(learned->start), task.context).value : INFINITY;
    VectorXd x = is_first && was_piloted ? VectorXd(view(learned->start))
                                         : starting_point(design, chosen[i]);
    VectorXd other =
        is_first && !scanned.empty() ? with_kernels(design.layout, scanned[0], x) : VectorXd();
    const double value = optimizer.warm_up(x, kWarmUpSteps);
    if (other.size() > 0 && optimizer.warm_up(other, kWarmUpSteps) < value) x = other;
    starts[i] = shared_->translation.outward(optimizer.minimize(x, known), true);
    starts[i].start = chosen[i];
  });
  return starts;
}

std::vector<LagVerdict> Problem::judge_lags(std::span<const Start> starts,
                                            const Execution& execution) const {
  if (!has_relative_lag(layout().responses)) return {};
  const Start& best = best_of(starts);
  std::vector<Start> settled;
  std::ranges::copy_if(starts, std::back_inserter(settled),
                       [&](const Start& start) { return start.qualified() || &start == &best; });
  std::vector<Optimum> optima = optima_of(layout(), settled);
  if (const std::optional<Learned>& learned = settings().learned)
    optima.insert(optima.end(), learned->optima.begin(), learned->optima.end());
  Context context(execution);
  const std::lock_guard lock(shared_->mutex);
  return shared_->lag_judge(context).judge(kernels_at(layout(), best.parameters), optima);
}

std::vector<Start> Problem::calibrate(const Problem& group, std::span<const double> x,
                                      const Execution& execution) const {
  const Design& design = shared_->design;
  const Layout& layout = design.layout;
  VectorXd free;
  const VectorXd known =
      embed(group.shared_->design.layout, group.shared_->inward(x), layout, free);
  const Value alone = group.value_gradient(x, Form::banded, execution);
  std::vector<Start> starts(design.settings.search.starts);
  run_tasks(execution, "calibrate", std::ssize(starts), [&](Index i, LongTask& task) {
    Random random(design.settings.random_state, kStarts, i);
    VectorXd point = known;
    for (Index p = 0; p < std::ssize(layout.pairs); ++p) {
      if (free[layout.first_noise() + p] > 0)
        start_pair(design, p, i == 0 ? kFaint : 1, random, point);
    }
    Optimizer optimizer(design, free, task);
    optimizer.warm_up(point, kWarmUpSteps);
    starts[i] = optimizer.minimize(point);
    starts[i].start = i;
    starts[i].objective -= alone.objective;
    starts[i].negative_log_likelihood -= alone.negative_log_likelihood;
    // The noise has been through its logarithm and back.
    starts[i].parameters = to_vector((free.array() > 0).select(view(starts[i].parameters), known));
    starts[i] = shared_->translation.outward(std::move(starts[i]), false);
  });
  return starts;
}

const Start& best_of(std::span<const Start> starts) {
  if (starts.empty()) reject("There are no starts to choose from.");
  const Start& best = *std::ranges::min_element(
      starts, {}, [](const Start& start) { return std::pair(start.objective, start.start); });
  if (!std::isfinite(best.objective)) {
    reject(
        "No start has a finite objective. The data's scale may be far from what the priors "
        "allow: standardise it.");
  }
  // Starts that share an optimum differ by rounding, and one that passed the gate is the better.
  for (const Start& start : starts) {
    if (!best.qualified() && start.qualified() &&
        start.objective - best.objective <= 1e-12 * std::abs(best.objective))
      return start;
  }
  return best;
}

}  // namespace assay::msrm::bayesian
