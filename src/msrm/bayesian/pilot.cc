#include "msrm/bayesian/pilot.h"

#include "msrm/bayesian/optimizer.h"
#include "msrm/bayesian/starts.h"
#include "msrm/bounded_search.h"
#include "msrm/call.h"

namespace assay::msrm::bayesian {
namespace {

constexpr Index kPilotIterations = 60;
constexpr Index kMostNoiseTrials = 20;
constexpr double kLargestCorrelation = 0.998;
constexpr double kLeastCorrelation = 0.01;
constexpr double kNoiseProbe = 0.02;
constexpr double kSettledSlope = 0.3;

struct Neighbours {
  double products = 0;
  double squares = 0;
  double count = 0;
  std::vector<double> steps = {};
};

void add_neighbours(const Stream& stream, Neighbours& sums) {
  const Index rows = std::ssize(stream.times);
  if (rows > 1) sums.steps.push_back(typical_step(stream.times));
  for (Index f = 0; f < stream.features; ++f) {
    std::vector<double> values;
    for (Index row = 0; row < rows; ++row) {
      if (stream.observed(row, f)) values.push_back(stream.values[row * stream.features + f]);
    }
    const Index pairs = std::ssize(values) - 1;
    if (pairs < 1) continue;
    const VectorXd centred = view(values).array() - view(values).mean();
    sums.products += centred.head(pairs).dot(centred.tail(pairs));
    sums.squares += centred.squaredNorm();
    sums.count += static_cast<double>(pairs);
  }
}

// Keeps the noise's least density, which the data fix far better than its variance.
VectorXd with_redness(VectorXd x, const VectorXd& before, const Design& design) {
  x.segment(design.layout.first_noise(), before.size()).array() *=
      design.redness.array() / before.array();
  return x;
}

}  // namespace

double Pilot::Noise::timescale(double coordinate) const {
  const double correlation = std::sin(coordinate / unit);
  return correlation > 0 ? -step_s / std::log(correlation) : 0;
}

Pilot::Pilot(Settings& settings, const Layout& layout, Data data, Domains domains, Context& context)
    : settings_(settings), layout_(layout), data_(std::move(data)), domains_(std::move(domains)) {
  std::map<std::string, Neighbours> by_modality;
  for (const Stream& stream : data_) {
    if (!settings.noise_timescales.contains(stream.modality))
      add_neighbours(stream, by_modality[stream.modality]);
  }
  std::vector<double> starts;
  for (const auto& [modality, sums] : by_modality) {
    if (!(sums.squares > 0)) continue;
    noises_.push_back({modality, median(sums.steps), std::sqrt(sums.count)});
    // Half of what the values have, since the path has some of it too.
    const double correlation = std::clamp(sums.products / sums.squares / 2, 0.0, 1.0);
    starts.push_back(noises_.back().unit * std::asin(correlation));
  }
  coordinates_ = view(starts);
  const Design design = design_at(coordinates_, context);
  design.require_observations();
  redness_ = design.redness;
}

void Pilot::store_timescales(Settings& settings, const VectorXd& coordinates) const {
  for (Index i = 0; i < coordinates.size(); ++i)
    settings.noise_timescales[noises_[i].modality] = noises_[i].timescale(coordinates[i]);
}

Design Pilot::design_at(const VectorXd& coordinates, Context& context) const {
  Settings settings = settings_;
  settings.search.maxiter = kPilotIterations;
  settings.search.gtol = settings.search.physical_gradient_tolerance = kGradientGate;
  store_timescales(settings, coordinates);
  return {std::move(settings), layout_, data_, domains_, context};
}

std::vector<Optimum> Pilot::choose_start(const std::vector<Kernels>& starts,
                                         const Execution& execution) {
  Context context(execution);
  const Design design = design_at(coordinates_, context);
  std::vector<Start> ends(starts.size());
  run_tasks(execution, "lags", std::ssize(starts), [&](Index i, LongTask& task) {
    VectorXd point = with_kernels(layout_, starts[i], starting_point(design, 0));
    Optimizer optimizer(design, VectorXd::Ones(point.size()), task);
    optimizer.warm_up(point, kWarmUpSteps);
    ends[i] = optimizer.minimize(point);
  });
  x = view(best_of(ends).parameters);
  return optima_of(layout_, ends);
}

void Pilot::learn_noise(const Execution& execution) {
  const Index count = coordinates_.size();
  VectorXd upper(count);
  for (Index i = 0; i < count; ++i) upper[i] = noises_[i].unit * std::asin(kLargestCorrelation);
  run_tasks(execution, "noise", 1, [&](Index, LongTask& task) {
    double least = INFINITY;
    VectorXd point;
    VectorXd redness;
    // Returns the least objective under these timescales, and leaves its parameters in `point`.
    const auto refit = [&](const VectorXd& coordinates) {
      const Design design = design_at(coordinates, task.context);
      Optimizer optimizer(design, VectorXd::Ones(x.size()), task);
      point = with_redness(x, redness_, design);
      redness = design.redness;
      optimizer.warm_up(point, 2);
      const Start end = optimizer.minimize(point);
      point = view(end.parameters);
      if (end.objective < least)
        std::tie(least, x, coordinates_, redness_) =
            std::tie(end.objective, point, coordinates, redness);
      return end.objective;
    };
    if (count == 0) return void(refit(coordinates_));
    const auto objective = [&](const VectorXd& coordinates, VectorXd& gradient) {
      const double value = refit(coordinates);
      // At an optimum, the other parameters need not follow a small step.
      for (Index i = 0; i < count; ++i) {
        const Design probe =
            design_at(coordinates + kNoiseProbe * VectorXd::Unit(count, i), task.context);
        const Evaluation at =
            Objective(probe).value(with_redness(point, redness, probe), task.context);
        gradient[i] = (at.value - value) / kNoiseProbe;
      }
      return value;
    };
    const BoundedSearch search{.lower = VectorXd::Zero(count),
                               .upper = upper,
                               .history = 8,
                               .projected_gradient = kSettledSlope,
                               .most_evaluations = kMostNoiseTrials};
    std::ignore = search.minimize(objective, coordinates_);
  });
  for (Index i = 0; i < count; ++i) {
    if (coordinates_[i] < kLeastCorrelation * noises_[i].unit) coordinates_[i] = 0;
  }
  store_timescales(settings_, coordinates_);
}

}  // namespace assay::msrm::bayesian
