#include "msrm/bayesian/optimizer.h"
#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/lag_scan.h"

namespace assay::msrm::bayesian {
namespace {

constexpr Index kWarmUpSteps = 6;
constexpr double kFaint = 1e-3;

// Loadings of `size` times each feature's spread, in random directions, with the offsets and the
// noise from the data.
void start_pair(const Design& design, Index p, double size, Random& random, VectorXd& x) {
  const Layout& layout = design.layout;
  const auto& [participant, modality, first, count] = layout.pairs[p];
  const auto variances = design.variances.segment(first, count);
  loadings_in(layout, x).middleCols(first, count) =
      size * random.normals(layout.factors, count).colwise().normalized() *
      (variances.cwiseMax(1e-12) / 2).cwiseSqrt().asDiagonal();
  x.segment(layout.first_offset() + first, count) = design.means.segment(first, count);
  const Prior& noise = design.settings.priors.noise;
  x[layout.first_noise() + p] =
      std::clamp(variances.mean() / 2, noise.quantile(1e-6), noise.quantile(1 - 1e-6));
}

std::string widest_modality(const Design& design) {
  Weights counts;
  for (std::size_t p = 0; p < design.layout.pairs.size(); ++p)
    counts[design.layout.pairs[p].modality] += design.pair_counts[p];
  return std::ranges::max_element(counts, {}, &Weights::value_type::second)->first;
}

// Even starts let the modality with the most data find the path and the others follow it, so that
// no two settle on different axes. Odd ones give all the same say.
VectorXd starting_point(const Design& design, Index start) {
  const Layout& layout = design.layout;
  Random random(design.settings.random_state, kStarts, start);
  const std::string leader = widest_modality(design);
  VectorXd x(layout.size());
  for (Index p = 0; p < std::ssize(layout.pairs); ++p)
    start_pair(design, p, start % 2 == 1 || layout.pairs[p].modality == leader ? 1 : kFaint, random,
               x);
  for (Index i = layout.first_timing(); const Layout::Timing& timing : layout.timing)
    x[i++] = timing.prior.quantile(start == 0 ? 0.5 : std::clamp(random.uniform(), 1e-5, 1 - 1e-5));
  return x;
}

// The same point with the lags from a scan, if any lag is learned.
std::optional<VectorXd> with_scanned_lags(const Design& design, VectorXd x) {
  const Layout& layout = design.layout;
  if (position(layout.timing, "lag", &Layout::Timing::name) == std::ssize(layout.timing)) return {};
  Responses responses = layout.responses;
  const std::vector<Kernel> kernels = layout.kernels(span_of(x));
  for (std::size_t m = 0; m < kernels.size(); ++m) responses[m].second.kernel = kernels[m];
  shift_lags(scan_lags(design.data), responses);
  for (Index i = layout.first_timing(); const auto& [modality, name, prior] : layout.timing) {
    if (name == "lag")
      x[i] = std::clamp(response_of(responses, *modality).kernel.lag(), prior.lower, prior.upper);
    ++i;
  }
  return x;
}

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
  std::vector<Start> starts(chosen.size());
  run_tasks(execution, "search", std::ssize(chosen), [&](Index i, LongTask& task) {
    Optimizer optimizer(design, VectorXd::Ones(design.layout.size()), task);
    VectorXd x = starting_point(design, chosen[i]);
    std::optional<VectorXd> scanned = chosen[i] == 0 ? with_scanned_lags(design, x) : std::nullopt;
    const double value = optimizer.warm_up(x, kWarmUpSteps);
    if (scanned && optimizer.warm_up(*scanned, kWarmUpSteps) < value) x = *scanned;
    starts[i] = optimizer.minimize(x);
    starts[i].start = chosen[i];
    x = view(starts[i].parameters);
    fix_sign(design.layout, x);
    starts[i].parameters = to_vector(x);
  });
  return starts;
}

std::vector<Start> Problem::calibrate(const Problem& group, std::span<const double> x,
                                      const Execution& execution) const {
  const Design& design = shared_->design;
  const Layout& layout = design.layout;
  VectorXd free;
  const VectorXd known = embed(group.layout(), checked_parameters(group.layout(), x), layout, free);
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
