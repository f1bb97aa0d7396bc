#include "msrm/reference/dense.h"

#include <map>
#include <tuple>

#include "core/memory.h"
#include "core/numbers.h"
#include "msrm/bayesian/layout.h"
#include "msrm/reference/convolved.h"

namespace assay::msrm::reference {
namespace {

using bayesian::Layout;

constexpr Index kSlots = Jet::kRate + 1;

struct Observation {
  Index modality;
  Index pair;
  Index feature;
  double time;
  double value;
  double noise_timescale;
  double baseline_sd;
};

std::vector<Observation> observations(const Problem& problem, const std::string& run,
                                      Interval domain) {
  const Layout& layout = problem.layout;
  bayesian::Settings settings = problem.settings;
  const auto [a, b] = domain;
  const double slack = 1e-10 * std::max({1.0, std::abs(a), std::abs(b)});
  std::vector<Observation> all;
  for (const Stream& stream : problem.data) {
    if (stream.run != run) continue;
    const Index modality = modality_of(layout, stream.modality);
    const Index pair = layout.pair_of(stream.participant, stream.modality);
    const auto [low, high] = layout.responses[modality].second.support_envelope();
    for (Index row = 0; row < std::ssize(stream.times); ++row) {
      const double t = stream.times[row];
      const bool fits = t - high >= a - slack && t - low <= b + slack;
      if (t < a - slack || t > b + slack || (!fits && settings.edge_observations == Edges::exclude))
        continue;
      for (Index f = 0; f < stream.features; ++f) {
        if (!stream.observed(row, f)) continue;
        all.push_back({modality, pair, layout.pairs[pair].first_feature + f, t,
                       stream.values[row * stream.features + f],
                       settings.noise_timescales[stream.modality],
                       settings.run_baseline_sd[stream.modality]});
      }
    }
  }
  return all;
}

double noise_correlation(const Observation& a, const Observation& b) {
  if (a.feature != b.feature) return 0;
  if (a.noise_timescale == 0) return a.time == b.time ? 1 : 0;
  return std::exp(-std::abs(a.time - b.time) / a.noise_timescale);
}

// κ, with derivatives by as many of the parameters from `first` on as a Jet holds.
class Temporal {
 public:
  Temporal(const Problem& problem, const VectorXd& x, Index first) {
    Index next = problem.layout.first_timing();
    const auto learned = [&] {
      const Index i = next++;
      return i >= first && i < first + kSlots ? Jet::variable(x[i], i - first) : Jet(x[i]);
    };
    for (const auto& [name, response] : problem.layout.responses) {
      const Kernel kernel = response.initial_kernel();
      std::vector<Jet> parameters(kernel.parameters.begin(), kernel.parameters.end());
      for (const Index i : response.free_parameters()) parameters[i] = learned();
      filters_.push_back(
          make_filter(kernel.family, parameters, quadrature_order(problem.settings)));
    }
    length_scale_ =
        problem.settings.length_scale_prior ? learned() : problem.settings.length_scale.value();
  }

  const Jet& operator()(const Observation& a, const Observation& b) {
    const auto [place, added] = known_.try_emplace({a.modality, b.modality, a.time - b.time});
    if (added) {
      place->second = convolved_matern(filters_[a.modality], filters_[b.modality], a.time - b.time,
                                       length_scale_);
    }
    return place->second;
  }

 private:
  std::vector<Filter> filters_;
  Jet length_scale_;
  std::map<std::tuple<Index, Index, double>, Jet> known_;
};

double add_run(const Problem& problem, const std::vector<Observation>& all, const VectorXd& x,
               VectorXd& gradient, Context& context) {
  const Layout& layout = problem.layout;
  const Index n = std::ssize(all);
  require_memory("the dense form", 40 * square(static_cast<double>(n)), context.memory_limit());
  const auto w = loadings_in(layout, x);
  Temporal kappa(problem, x, layout.first_timing());
  MatrixXd covariance(n, n);
  VectorXd residual(n);
  for (Index i = 0; i < n; ++i) {
    context.poll(static_cast<double>(i) / static_cast<double>(n));
    const Observation& a = all[i];
    residual[i] = a.value - x[layout.first_offset() + a.feature];
    for (Index j = 0; j < n; ++j) {
      const Observation& b = all[j];
      covariance(j, i) = w.col(a.feature).dot(w.col(b.feature)) * kappa(a, b).value +
                         x[layout.first_noise() + a.pair] * noise_correlation(a, b) +
                         (a.feature == b.feature ? square(a.baseline_sd) : 0);
    }
  }
  const MatrixXd lower = cholesky(covariance);
  const auto solve = [&](const MatrixXd& right) {
    return solve_lower_transposed(lower, solve_lower(lower, right));
  };
  const VectorXd alpha = solve(residual);
  const MatrixXd by_covariance =
      (solve(MatrixXd::Identity(n, n)) - alpha.lazyProduct(alpha.transpose())) / 2;

  for (Index i = 0; i < n; ++i) {
    const Observation& a = all[i];
    gradient[layout.first_offset() + a.feature] -= alpha[i];
    for (Index j = 0; j < n; ++j) {
      const Observation& b = all[j];
      loadings_in(layout, gradient).col(a.feature) +=
          2 * by_covariance(j, i) * kappa(a, b).value * w.col(b.feature);
      gradient[layout.first_noise() + a.pair] += by_covariance(j, i) * noise_correlation(a, b);
    }
  }
  for (Index first = layout.first_timing(); first < x.size(); first += kSlots) {
    if (first > layout.first_timing()) kappa = Temporal(problem, x, first);
    const Index count = std::min(kSlots, x.size() - first);
    for (Index i = 0; i < n; ++i) {
      Jet::Slopes sum = Jet::Slopes::Zero();
      for (Index j = 0; j < n; ++j)
        sum += by_covariance(j, i) * w.col(all[i].feature).dot(w.col(all[j].feature)) *
               kappa(all[i], all[j]).slopes;
      gradient.segment(first, count).array() += sum.head(count);
    }
  }
  return residual.dot(alpha) / 2 + lower.diagonal().array().log().sum() +
         static_cast<double>(n) / 2 * std::log(2 * kPi);
}

}  // namespace

std::pair<double, VectorXd> dense_likelihood(const Problem& problem, const VectorXd& x,
                                             Context& context) {
  double value = 0;
  VectorXd gradient = VectorXd::Zero(x.size());
  for (const auto& [run, domain] : problem.domains)
    value += add_run(problem, observations(problem, run, domain), x, gradient, context);
  return {value, gradient};
}

}  // namespace assay::msrm::reference
