#include "msrm/bayesian/objective.h"

namespace assay::msrm::bayesian {
namespace {

// In length scales. Differencing rows this close would lose half the digits.
constexpr double kTie = 1e-6;

void sum_spreads(const Design& design, Index run, const Path::Uncertainty& uncertainty,
                 const VectorXd& x, std::vector<Spread>& spreads) {
  const Index k = design.layout.factors;
  auto of_sum = uncertainty.of_sums.begin();
  for (const Index s : design.runs[run].stretches) {
    const Stretch& stretch = design.stretches[s];
    const bool baseline = stretch.shrinkage(x[design.layout.first_noise() + stretch.pair]) > 0;
    spreads[s] = {MatrixXd::Zero(k, k), baseline ? *of_sum++ : MatrixXd::Zero(k, k)};
    for (const Index node : stretch.nodes) {
      for (Index a = 0; a < k * k; ++a) spreads[s].summed(a) += uncertainty.nodes(a, node);
    }
  }
}

Index count_fallbacks(const std::vector<Node>& nodes, const Path& path, double length_scale) {
  Index count = 0;
  for (std::size_t j = 0; j < nodes.size(); ++j) {
    const bool same_clock = j > 0 && nodes[j].modality == nodes[j - 1].modality;
    const double gap = same_clock ? nodes[j].time - nodes[j - 1].time : 0;
    if (path.singular()[j] != 0 || (gap > 0 && gap < kTie * length_scale)) ++count;
  }
  return count;
}

void add_timing_slopes(const Design& design, const VectorXd& x, const MatrixXd& slopes,
                       VectorXd& gradient) {
  Index next = design.layout.first_timing();
  for (Index m = 0; m < std::ssize(design.layout.responses); ++m) {
    for (const Index i : design.layout.responses[m].second.free_parameters())
      gradient[next++] += slopes(i, m);
  }
  if (design.settings.length_scale_prior)
    gradient[next] -= slopes.row(Jet::kRate).sum() * std::numbers::sqrt3 / (x[next] * x[next]);
}

}  // namespace

bool is_model(const Design& design, const VectorXd& x) {
  const Layout& layout = design.layout;
  return x.allFinite() && length_scale(design.settings, x) > 0 &&
         x.segment(layout.first_noise(), std::ssize(layout.pairs)).minCoeff() > 0 &&
         std::ranges::all_of(layout.kernels(span_of(x)),
                             [](const Kernel& kernel) { return kernel.fault().empty(); });
}

Evaluation Objective::value(const VectorXd& x, Context& context) {
  return evaluate(x, context, Form::banded, false);
}

Evaluation Objective::value_gradient(const VectorXd& x, Context& context, Form form) {
  return evaluate(x, context, form, true);
}

Evaluation Objective::evaluate(const VectorXd& x, Context& context, Form form, bool gradient) {
  const Design& design = *design_;
  const Layout& layout = design.layout;
  if (!is_model(design, x)) return {};
  const Covariance covariance = design.covariance(x);
  const std::vector<Evidence> evidence = gather_evidence(design, x, context);
  const Index runs = std::ssize(paths);
  Matrices means(runs);
  Matrices slopes(runs);
  VectorXd determined = VectorXd::Zero(runs);
  std::vector<Spread> spreads(gradient ? design.stretches.size() : 0);
  double all_nodes = 0;
  for (const Design::Run& run : design.runs)
    all_nodes += static_cast<double>(run.planner->nodes().size());
  const double bytes_for_a_node = static_cast<double>(context.memory().spare_bytes()) / all_nodes;
  context.for_each(runs, [&](Index run) {
    const auto limit = static_cast<Index>(
        bytes_for_a_node * static_cast<double>(design.runs[run].planner->nodes().size()));
    const auto gpu = context.uses_gpu() ? std::optional(context.gpu()) : std::nullopt;
    if (!paths[run].compute(design.runs[run].planner->plan(covariance, form, limit, gpu),
                            covariance, evidence[run], limit))
      return;
    means[run] = paths[run].mean();
  });
  if (std::ranges::any_of(means, [](const MatrixXd& mean) { return mean.size() == 0; })) return {};

  // The backward sweep is serial and needs no data, so the second pass runs beside it.
  Regression regression;
  const Index sweeps = gradient ? runs : 0;
  context.for_each(sweeps + 1, [&](Index run) {
    if (run == sweeps) {
      regression = regress(design, x, means, context);
      return;
    }
    Covariance::Slopes sum(covariance);
    const auto uncertainty = paths[run].uncertainty(layout.timing.empty() ? nullptr : &sum);
    slopes[run] = sum.total();
    determined[run] = uncertainty.determined;
    sum_spreads(design, run, uncertainty, x, spreads);
  });

  Evaluation result{0, design.constant, VectorXd::Zero(gradient ? x.size() : 0)};
  for (Index run = 0; run < runs; ++run) {
    result.negative_log_likelihood += paths[run].cost();
    result.fallbacks += count_fallbacks(design.runs[run].planner->nodes(), paths[run],
                                        length_scale(design.settings, x));
    if (gradient) add_timing_slopes(design, x, slopes[run], result.gradient);
  }
  for (std::size_t s = 0; const Stretch& stretch : design.stretches) {
    result.negative_log_likelihood +=
        noise_cost(stretch, regression.errors[s++], x[layout.first_noise() + stretch.pair]).value;
  }
  if (gradient) add_spreads(design, x, spreads, regression);
  for (std::size_t s = 0; s < design.stretches.size() && gradient; ++s) {
    const Index i = layout.first_noise() + design.stretches[s].pair;
    result.gradient[i] += noise_cost(design.stretches[s], regression.errors[s], x[i]).slope;
  }
  for (std::size_t i = 0; i < design.panels.size() && gradient; ++i) {
    const double noise = x[layout.first_noise() + design.panels[i].pair];
    write_panel(layout, design.panels[i], regression.panels[i].score * (-1 / noise),
                result.gradient);
    result.information.emplace_back(regression.panels[i].information / noise).diagonal() +=
        prior_precision(design);
  }
  result.determined = determined.sum();
  result.value = result.negative_log_likelihood +
                 prior_cost(design.settings, layout, x, gradient ? &result.gradient : nullptr);
  if (!std::isfinite(result.value) || !result.gradient.allFinite()) return {};
  return result;
}

}  // namespace assay::msrm::bayesian
