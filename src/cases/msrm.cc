#include <cmath>

#include "assay/msrm/bayesian.h"
#include "cases/cases.h"
#include "msrm/cpu/products.h"
#include "msrm/random.h"

namespace assay::cases {
namespace {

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

  Panel(Index rows, const Execution&) {
    msrm::Random random(1);
    values = random.normals(rows, kFeatures);
    design = random.normals(rows, kRegressors);
    coefficients = random.normals(kRegressors, kFeatures);
  }
  [[nodiscard]] Arrays inputs() const { return {{"values", Array::of(values_of(values))}}; }

  MatrixXd values;
  MatrixXd design;
  MatrixXd coefficients;
};

void passes(Panel& panel, bool tuned, Run& run) {
  const auto& [values, design, coefficients] = panel;
  MatrixXd pull = MatrixXd::Zero(values.rows(), Panel::kRegressors);
  MatrixXd moments = MatrixXd::Zero(Panel::kRegressors, Panel::kFeatures);
  double squares = 0;
  if (tuned) {
    msrm::cpu::add_outer(1, values, coefficients, pull);
    squares = msrm::cpu::residual_moments(values, design, coefficients, moments);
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
  return {.float64_flops = static_cast<double>(panel.values.size() * (6 * Panel::kRegressors + 2))};
}

// Three modalities on their own clocks, for `seconds`, with every kind of parameter learned.
struct Recording {
  Recording(Index seconds, Execution given) : execution(std::move(given)) {
    msrm::Random random(2);
    msrm::Data data;
    gp::Settings settings{.features = 3, .length_scale_prior = uniform(1, 6)};
    for (const auto& [name, step, width] :
         {std::tuple("brain", 1.8, 0.9), {"ratings", 1.2, 0.0}, {"physiology", 1.5, 0.6}}) {
      std::vector<double> times(static_cast<Index>(static_cast<double>(seconds) / step));
      for (std::size_t n = 0; n < times.size(); ++n) times[n] = step * static_cast<double>(n);
      data.push_back(msrm::make_stream("a", "film", name, times,
                                       msrm::to_matrix(random.normals(std::ssize(times), 4))));
      if (width == 0) continue;
      settings.responses.push_back(
          {name, {{msrm::Family::gaussian, {width, 2}}, msrm::Pooling::shared}});
      settings.priors.filters[name] = {{"width", uniform(0.1, 2)}, {"lag", uniform(0, 4)}};
    }
    problem.emplace(settings, data, execution);
    x = msrm::to_vector(random.normals(problem->layout().first_noise()));
    x.insert(x.end(), {0.2, 0.3, 0.4, 0.9, 2.7, 0.6, 1.4, 3});
  }
  [[nodiscard]] Arrays inputs() const { return {{"parameters", Array::of(x)}}; }

  static gp::Prior uniform(double lower, double upper) {
    return {gp::Prior::Family::uniform, 0, 1, lower, upper};
  }

  Execution execution;
  std::optional<gp::Problem> problem;
  std::vector<double> x;
};

void gradient(Recording& recording, bool tuned, Run& run) {
  const gp::Value value = recording.problem->value_gradient(
      recording.x, tuned ? gp::Form::banded : gp::Form::dense, recording.execution);
  if (value.fallbacks > 0) run.fell_back("a node's precision was singular");
  run.output("objective", std::array{value.objective});
  run.output("gradient", value.gradient);
}

qualify::Plan passes_plan(const Bench<Panel>& bench, const std::vector<Index>& rows) {
  return bench.plan("passes", rows, "atol=1e-10,rtol=1e-12", passes);
}

qualify::Plan gradient_plan(const Execution& execution, const std::vector<Index>& seconds) {
  return Bench<Recording>(execution).plan("gradient", seconds, "atol=1e-6,rtol=1e-7", gradient);
}

std::vector<qualify::Plan> parity(const Execution& execution) {
  return {passes_plan(Bench<Panel>(execution), {1, 7, 8, 31, 32, 33}),
          gradient_plan(execution, {24, 45})};
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  const Bench<Panel> bench(execution);
  std::vector<Benchmark> all{bench.benchmark(passes_plan(bench, {252}), passes_demand),
                             {gradient_plan(execution, {120})}};
  all.back().plan.pairs = qualify::kMinPairs;
  return all;
}

}  // namespace

Part msrm_part() { return {"msrm", parity, benchmarks}; }

}  // namespace assay::cases
