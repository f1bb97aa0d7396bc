#include <deque>

#include "core/memory.h"
#include "core/numbers.h"
#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

// Queries that overlap all sit in one front, so dense ones are dealt into several passes.
constexpr Index kOverlappingQueries = 32;

// Query times are nodes about which the data says nothing.
class Queries {
 public:
  Queries(const Design& design, const std::string& run, std::optional<Index> modality,
          std::span<const double> times)
      : design_(design), run_(design.run_of(run)) {
    check_times(times, "the query");
    valid = design.scored(run_, modality, times);
    const Interval envelope =
        modality ? design.layout.responses[*modality].second.support_envelope() : Interval{};
    std::vector<Index> rows;
    Index crowd = 0;
    for (Index i = 0, first = 0; i < std::ssize(times); ++i) {
      if (valid[i] == 0) continue;
      rows.push_back(i);
      while (times[rows[first]] < times[i] - (envelope[1] - envelope[0])) ++first;
      crowd = std::max(crowd, std::ssize(rows) - first);
    }
    batches.resize(divide_up(crowd, kOverlappingQueries));
    for (std::size_t i = 0; i < rows.size(); ++i) batches[i % batches.size()].push_back(rows[i]);
    for (const std::vector<Index>& batch : batches) {
      std::vector<Node> nodes = design.runs[run_].planner->nodes();
      for (const Index row : batch)
        nodes.push_back({modality.value_or(std::ssize(design.layout.responses)), times[row]});
      planners_.emplace_back(std::move(nodes), design.layout.factors);
    }
  }

  // Calls visit(rows, path) for each batch. The rows are the path's last nodes.
  template <typename Visit>
  void condition(const VectorXd& x, Context& context, const Visit& visit) const {
    if (!is_model(design_, x))
      reject("These parameters have a variance or a kernel that is invalid.");
    const Covariance covariance = design_.covariance(x);
    const Evidence known = std::move(gather_evidence(design_, x, context, run_)[run_]);
    context.for_each(std::ssize(batches), [&](Index b) {
      Evidence evidence = known;
      const Index nodes = std::ssize(planners_[b].nodes());
      evidence.precision.conservativeResizeLike(MatrixXd::Zero(known.precision.rows(), nodes));
      evidence.pull.conservativeResizeLike(MatrixXd::Zero(known.pull.rows(), nodes));
      const Index limit = context.memory_limit();
      Path path;
      if (!path.compute(planners_[b].plan(covariance, Form::banded, limit), covariance, evidence,
                        limit))
        throw std::runtime_error("The posterior of the path is beyond float64.");
      visit(batches[b], path);
    });
  }

  Flags valid;
  std::vector<std::vector<Index>> batches;

 private:
  const Design& design_;
  Index run_;
  std::deque<Planner> planners_;
};

// The outputs are offsets + weights times the filtered path, plus noise.
struct Readout {
  MatrixXd weights;  // output by factor
  VectorXd offsets;
  VectorXd noise;

  void write(const Eigen::Ref<const VectorXd>& mean, const MatrixXd& covariance, Index row,
             Matrix& means, Matrix& variances) const {
    const Index count = offsets.size();
    Eigen::Map<VectorXd>(&means(row, 0), count) = offsets + cpu::product(weights, mean);
    Eigen::Map<VectorXd>(&variances(row, 0), count) =
        cpu::product(weights, covariance).cwiseProduct(weights).rowwise().sum().cwiseMax(0) + noise;
  }
};

VectorXd draw_at(const Layout& layout, const Matrix& draws, Index row) {
  return checked_parameters(
      layout, std::span(draws.values).subspan(row * draws.shape.columns, draws.shape.columns));
}

template <typename MakeReadout>
Moments project(const Translation& translation, const Matrix& draws, const Queries& queries,
                Index outputs, const Execution& execution, const MakeReadout& readout_at) {
  const Index k = translation.outer.factors;
  const Shape shape{std::ssize(queries.valid), outputs};
  const double bytes =
      16.0 * static_cast<double>(draws.shape.rows + 1) * static_cast<double>(shape.size());
  Execution rest = execution;
  rest.memory_bytes = Context(execution).memory_limit();
  require_memory("the predictions", bytes, rest.memory_bytes);
  rest.memory_bytes = std::max<Index>(rest.memory_bytes - static_cast<Index>(bytes), 1);
  Moments moments{.valid = queries.valid};
  moments.means.resize(draws.shape.rows, Matrix(shape, NAN));
  moments.variances = moments.means;
  run_tasks(rest, "predict", draws.shape.rows, [&](Index d, LongTask& task) {
    const VectorXd x = draw_at(translation.outer, draws, d);
    const Readout readout = readout_at(x);
    queries.condition(
        translation.inward(x), task.context, [&](const std::vector<Index>& rows, const Path& path) {
          const MatrixXd covariances = path.uncertainty(nullptr).nodes;
          for (Index node = covariances.cols() - std::ssize(rows); const Index row : rows) {
            readout.write(path.mean().col(node), covariances.col(node).reshaped(k, k), row,
                          moments.means[d], moments.variances[d]);
            ++node;
          }
        });
  });
  return moments;
}

Readout latent_readout(const Problem& problem, const VectorXd& x) {
  const VectorXd zero = VectorXd::Zero(problem.layout().factors);
  return {view(problem.orientation(span_of(x))).transpose(), zero, zero};
}

Matrix shaped_like(const Matrix& pattern, std::vector<double> values) {
  Matrix matrix;
  matrix.shape = pattern.shape;
  matrix.values = std::move(values);
  return matrix;
}

}  // namespace

Mixture Moments::mixture() const {
  std::vector<Mixture::Component> components;
  components.reserve(means.size());
  for (std::size_t d = 0; d < means.size(); ++d)
    components.push_back({means[d].values, variances.at(d).values});
  return Mixture(std::move(components));
}

Matrix Moments::mean() const { return shaped_like(means.at(0), mixture().mean()); }

Matrix Moments::standard_deviation() const {
  return shaped_like(means.at(0), mixture().standard_deviation());
}

Moments Problem::latent(const Matrix& draws, const std::string& run, std::span<const double> times,
                        const Execution& execution) const {
  const Design& design = shared_->design;
  return project(shared_->translation, draws, Queries(design, run, {}, times),
                 design.layout.factors, execution,
                 [&](const VectorXd& x) { return latent_readout(*this, x); });
}

Moments Problem::predict(const Matrix& draws, const std::string& run,
                         const std::string& participant, const std::string& modality,
                         std::span<const double> times, bool include_noise,
                         const Execution& execution) const {
  const Design& design = shared_->design;
  const Translation& translation = shared_->translation;
  const Layout& layout = translation.outer;
  const Index p = layout.pair_of(participant, modality);
  for (const Index s : design.runs[design.run_of(run)].stretches) {
    if (design.stretches[s].pair == translation.inner_pair(p))
      reject("Leave {} out of run '{}' to predict it.", describe(participant, modality), run);
  }
  const Index first = layout.pairs[p].first_feature;
  const Index count = layout.pairs[p].features;
  const Weights& baselines = design.settings.run_baseline_sd;
  const double baseline = baselines.contains(modality) ? square(baselines.at(modality)) : 0;
  const Preparation* preparation = translation.preparation(p);
  const auto readout_at = [&](const VectorXd& x) {
    const double noise = include_noise ? x[layout.first_noise() + p] : 0;
    Readout readout{loadings_in(layout, x).middleCols(first, count).transpose(),
                    x.segment(layout.first_offset() + first, count),
                    VectorXd::Constant(count, baseline + noise)};
    if (preparation == nullptr) return readout;
    const VectorXd floor = include_noise ? VectorXd::Zero(count) : original_noise(*preparation, 0);
    readout.noise =
        original_noise(*preparation, baseline + noise / translation.noise_gain(p)) - floor;
    readout.offsets(preparation->unobserved).setConstant(NAN);
    return readout;
  };
  return project(translation, draws, Queries(design, run, modality_of(layout, modality), times),
                 count, execution, readout_at);
}

Moments Problem::instantaneous_latent(std::span<const double> parameters,
                                      const std::string& run_name,
                                      std::span<const double> times) const {
  Context context({});
  // At one time, it does not matter how the noise is correlated with that at others.
  Settings white = shared_->design.settings;
  white.noise_timescales.clear();
  const Design design(std::move(white), shared_->design.layout, shared_->design.data, domains(),
                      context);
  const Index k = design.layout.factors;
  const Index run = design.run_of(run_name);
  const VectorXd x = checked_parameters(layout(), parameters);
  check_times(times, "the query");
  const Evidence evidence = gather_evidence(design, shared_->inward(parameters), context, run)[run];
  const std::vector<Node>& nodes = design.runs[run].planner->nodes();
  std::multimap<double, Index> by_time;
  for (const Node& node : nodes) {
    if (design.layout.responses[node.modality].second.kernel.family != Family::identity ||
        !evidence.baselines.empty())
      reject("An instantaneous readout needs Identity responses and no baselines.");
    by_time.emplace(node.time, std::ssize(by_time));
  }
  const Readout readout = latent_readout(*this, x);
  const std::vector<Matrix> empty(1, Matrix({std::ssize(times), k}, NAN));
  Moments moments{empty, empty};
  for (Index row = 0; row < std::ssize(times); ++row) {
    const auto [first, end] = by_time.equal_range(times[row]);
    moments.valid.push_back(first != end);
    if (first == end) continue;
    MatrixXd precision = MatrixXd::Identity(k, k);
    VectorXd pull = VectorXd::Zero(k);
    for (auto node = first; node != end; ++node) {
      precision += evidence.precision.col(node->second).reshaped(k, k);
      pull += evidence.pull.col(node->second);
    }
    const MatrixXd covariance = solve_positive(precision, MatrixXd::Identity(k, k));
    readout.write(cpu::product(covariance, pull), covariance, row, moments.means[0],
                  moments.variances[0]);
  }
  return moments;
}

std::vector<Matrix> Problem::sample_latent(const Matrix& draws, const std::string& run,
                                           std::span<const double> times, Index count,
                                           std::uint32_t seed, const Execution& execution) const {
  const Design& design = shared_->design;
  const Index k = design.layout.factors;
  require_range("draws_per_parameter", count, 1, 1e9);
  require_memory("the sampled paths",
                 (16.0 * static_cast<double>(k * std::ssize(times)) + 64) *
                     static_cast<double>(count) * static_cast<double>(draws.shape.rows),
                 Context(execution).memory_limit());
  const Queries queries(design, run, {}, times);
  std::vector<Matrix> samples(draws.shape.rows * count, Matrix({std::ssize(times), k}, NAN));
  run_tasks(execution, "sample paths", draws.shape.rows, [&](Index d, LongTask& task) {
    const VectorXd x = draw_at(layout(), draws, d);
    const MatrixXd turn = latent_readout(*this, x).weights;
    Random random(seed, kPaths, d * std::ssize(design.runs) + design.run_of(run));
    // The unfiltered path has no reach, so its queries make one batch and are drawn jointly.
    const VectorXd fitted = shared_->translation.inward(x);
    queries.condition(fitted, task.context, [&](const std::vector<Index>& rows, Path& path) {
      for (Index i = 0; i < count; ++i) {
        task.advance(static_cast<double>(i) / static_cast<double>(count));
        const MatrixXd drawn = cpu::product(turn, path.draw(random).rightCols(std::ssize(rows)));
        std::copy_n(drawn.data(), drawn.size(), &samples[d * count + i](rows[0], 0));
      }
    });
  });
  return samples;
}

}  // namespace assay::msrm::bayesian
