#include <cmath>

#include "assay/msrm/bayesian.h"
#include "assay/msrm/regularized.h"
#include "cases/cases.h"
#include "msrm/panels.h"
#include "msrm/random.h"

namespace assay::cases {
namespace of_msrm {

namespace gp = msrm::bayesian;
using msrm::MatrixXd;
using qualify::Run;

std::span<const double> values_of(const MatrixXd& matrix) {
  return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

// One panel of data, with `rows` samples of each feature.
struct Panel {
  static constexpr Index kFeatures = 254;
  static constexpr Index kRegressors = 4;

  Panel(Index rows, const Execution& execution) : context(execution) {
    msrm::Random random(1);
    segment.values = random.normals(rows, kFeatures);
    design = random.normals(rows, kRegressors);
    coefficients = random.normals(kRegressors, kFeatures);
  }
  [[nodiscard]] Arrays inputs() const { return {{"values", Array::of(values_of(segment.values))}}; }

  Context context;
  msrm::Panels::Segment segment{0};
  MatrixXd design;
  MatrixXd coefficients;
};

void passes(Panel& panel, bool tuned, Run& run) {
  const auto& [context, segment, design, coefficients] = panel;
  const MatrixXd& values = segment.values;
  MatrixXd pull = MatrixXd::Zero(values.rows(), Panel::kRegressors);
  MatrixXd moments = MatrixXd::Zero(Panel::kRegressors, Panel::kFeatures);
  double squares = 0;
  if (tuned) {
    pull = segment.times(coefficients.transpose(), context);
    squares = segment.residual_moments(design, coefficients, moments, context);
  }
  for (Index f = 0; f < values.cols() && !tuned; ++f) {
    for (Index t = 0; t < values.rows(); ++t) {
      const double error = values(t, f) - design.row(t).dot(coefficients.col(f));
      pull.row(t) += values(t, f) * coefficients.col(f).transpose();
      moments.col(f) += error * design.row(t).transpose();
      squares += error * error;
    }
  }
  run.output("pull", values_of(pull));
  run.output("moments", values_of(moments));
  run.output("squares", std::array{squares});
}

qualify::Demand passes_demand(const Panel& panel) {
  return {.float64_flops =
              static_cast<double>(panel.segment.values.size() * (6 * Panel::kRegressors + 2))};
}

// Three modalities on their own clocks, for `seconds`, with every kind of parameter learned.
struct Recording {
  Recording(Index seconds, Execution given, Index brain_features = 4)
      : execution(std::move(given)) {
    msrm::Random random(2);
    gp::Settings settings{.features = 3,
                          .length_scale_prior = uniform(1, 6),
                          .defaults = msrm::Defaults::multimodalsrm};
    for (const auto& [name, step, width] :
         {std::tuple("brain", 1.8, 0.9), {"ratings", 1.2, 0.0}, {"physiology", 1.5, 0.6}}) {
      std::vector<double> times(static_cast<Index>(static_cast<double>(seconds) / step));
      for (std::size_t n = 0; n < times.size(); ++n) times[n] = step * static_cast<double>(n);
      data.push_back(msrm::make_stream(
          "a", "film", name, times,
          msrm::to_matrix(random.normals(std::ssize(times), data.empty() ? brain_features : 4))));
      if (width == 0) continue;
      settings.responses.push_back(
          {name, {{msrm::Family::gaussian, {width, 2}}, msrm::Pooling::shared}});
      settings.priors.filters[name] = {{"width", uniform(0.1, 2)}, {"lag", uniform(0, 4)}};
    }
    settings.factor_anchors = {{"a", "brain", 0}, {"a", "brain", 1}, {"a", "brain", 2}};
    settings.search.starts = 1;
    settings.sampler.chains = 2;
    settings.sampler.warmup = settings.sampler.draws = 50;
    problem.emplace(settings, data, execution);
    x = msrm::to_vector(random.normals(problem->layout().first_noise()));
    x.insert(x.end(), {0.2, 0.3, 0.4, 0.9, 2.7, 0.6, 1.4, 3});
  }
  [[nodiscard]] Arrays inputs() const { return {{"parameters", Array::of(x)}}; }

  static gp::Prior uniform(double lower, double upper) {
    return {gp::Prior::Family::uniform, 0, 1, lower, upper};
  }

  Execution execution;
  msrm::Data data;
  std::optional<gp::Problem> problem;
  std::vector<double> x;
};

// The CPU stands in for a reference that the GPU's side is compared with.
Execution on(Execution execution, bool tuned) {
  if (!tuned) execution.device = Device::cpu;
  return execution;
}

template <gp::Form kForm>
void gradient(Recording& recording, bool tuned, Run& run) {
  const gp::Value value = recording.problem->value_gradient(
      recording.x, tuned ? kForm : gp::Form::dense, on(recording.execution, tuned));
  if (value.fallbacks > 0) run.fell_back("a node's precision was singular");
  run.output("objective", std::array{value.objective});
  run.output("gradient", value.gradient);
}

qualify::Plan passes_plan(const Bench<Panel>& bench, const std::vector<Index>& rows) {
  return bench.plan("passes", rows, "atol=1e-10,rtol=1e-12", passes);
}

qualify::Plan gradient_plan(const Execution& execution, const std::vector<Index>& seconds) {
  return Bench<Recording>(execution).plan("gradient", seconds, "atol=1e-6,rtol=1e-7",
                                          gradient<gp::Form::banded>);
}

std::vector<qualify::Plan> parity(const Execution& execution) {
  return {passes_plan(Bench<Panel>(execution), {1, 7, 8, 31, 32, 33}),
          gradient_plan(execution, {24, 45}),
          Bench<Recording>(execution).plan("grouped gradient", {24, 45}, "atol=1e-6,rtol=1e-7",
                                           gradient<gp::Form::grouped>)};
}

void r_fit(Recording& recording, bool tuned, Run& run) {
  msrm::Settings settings;
  settings.features = 3;
  settings.latent_dt = 1;
  settings.max_iter = 20;
  const msrm::Model model = msrm::fit(settings, recording.data, on(recording.execution, tuned));
  run.ran_on(model.record.backend);
  run.output("objective", std::array{model.restarts[0].objective_history.back()});
}

// A chain amplifies rounding, so only the optimum that it starts from is compared.
template <gp::Inference kInference>
void gp_fit(Recording& recording, bool tuned, Run& run) {
  const Execution execution = on(recording.execution, tuned);
  const gp::Model model =
      gp::fit({recording.problem->settings(), recording.data, execution}, kInference, execution);
  run.ran_on(model.record.backend);
  run.output("objective", std::array{model.starts[0].objective});
}

// Each is judged apart, since transfers can outweigh what the GPU saves.
std::vector<Benchmark> whole_fits(const Execution& execution) {
  const Bench<Recording> bench(execution, Index{14400});
  std::vector<Benchmark> all{
      {bench.plan("R fit", {450}, "rtol=1e-6", r_fit)},
      {bench.plan("MAP fit", {450}, "rtol=1e-4", gp_fit<gp::Inference::map>)},
      {bench.plan("posterior", {450}, "rtol=1e-4", gp_fit<gp::Inference::posterior>)}};
  for (Benchmark& each : all) {
    each.plan.baseline.name = "cpu";
    each.plan.candidate.backend = "cuda";
    each.plan.pairs = qualify::kMinPairs;
  }
  return all;
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  if (execution.device == Device::cuda) return whole_fits(execution);
  const Bench<Panel> bench(execution);
  std::vector<Benchmark> all{bench.benchmark(passes_plan(bench, {252}), passes_demand),
                             {gradient_plan(execution, {120})}};
  all.back().plan.pairs = qualify::kMinPairs;
  return all;
}

}  // namespace of_msrm

Part msrm_part() { return {"msrm", of_msrm::parity, of_msrm::benchmarks}; }

}  // namespace assay::cases
