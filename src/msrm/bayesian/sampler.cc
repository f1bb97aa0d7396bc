#include "core/memory.h"
#include "msrm/bayesian/blocks.h"
#include "msrm/bayesian/preconditioner.h"
#include "msrm/bayesian/shared.h"
#include "msrm/bayesian/timing_moves.h"
#include "msrm/bayesian/trades.h"
#include "msrm/call.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

constexpr int kNoiseSteps = 10;

std::vector<Index> sampled_timing(const Design& design) {
  std::vector<Index> chosen;
  for (Index t = 0; t < std::ssize(design.layout.timing); ++t) {
    if (samples(design.settings.sampler, block_of(design.layout.timing[t]))) chosen.push_back(t);
  }
  return chosen;
}

// One chain of blocked Gibbs.
class Sampler {
 public:
  Sampler(const Design& design, Index chain, LongTask& task)
      : design_(design),
        layout_(design.layout),
        config_(design.settings.sampler),
        task_(task),
        random_(design.settings.random_state, kChains, chain),
        timing_(design, sampled_timing(design), samples(config_, "loading"), config_.warmup),
        state_{{}, Objective(design)},
        stretches_(layout_.pairs.size()) {
    for (Index a = 0; a <= layout_.factors; ++a) {
      if (samples(config_, a < layout_.factors ? "loading" : "offset")) rows_.push_back(a);
    }
    for (Index s = 0; s < std::ssize(design.stretches); ++s)
      stretches_[design.stretches[s].pair].push_back(s);
  }

  Chain run(const VectorXd& start, const Translation& translation) {
    state_.x = start;
    jitter();
    Chain chain{Matrix({config_.draws, translation.outer.size()})};
    const Index sweeps = config_.warmup + config_.draws;
    for (Index sweep = 0; sweep < sweeps; ++sweep) {
      task_.advance(static_cast<double>(sweep) / static_cast<double>(sweeps));
      state_.at = state_.objective.value(state_.x, task_.context);
      if (!std::isfinite(state_.at.value))
        throw std::runtime_error("A chain reached parameters whose likelihood is beyond float64.");
      timing_.move(sweep, state_, random_, task_.context);
      if (sweep >= config_.warmup) {
        std::ranges::copy(translation.signed_outward(state_.x),
                          &chain.draws(sweep - config_.warmup, 0));
        chain.log_likelihood.push_back(-state_.at.negative_log_likelihood);
      }
      update_given_path();
    }
    chain.timing_acceptance = timing_.acceptance();
    return chain;
  }

 private:
  void jitter() {
    VectorXd& x = state_.x;
    const double size = config_.start_jitter;
    if (samples(config_, "loading"))
      x.head(layout_.first_offset()) += size * random_.normals(layout_.first_offset());
    if (samples(config_, "offset"))
      x.segment(layout_.first_offset(), layout_.features) +=
          size * random_.normals(layout_.features);
    for (Index p = 0; p < std::ssize(layout_.pairs) && samples(config_, "noise"); ++p) {
      double& noise = x[layout_.first_noise() + p];
      const auto [low, high] = design_.noise_bounds[p];
      noise = std::clamp(noise * std::exp(size * random_.normal()), low, high);
    }
    timing_.jitter(x, size, random_);
    fix_sign(layout_, x);
  }

  void update_given_path() {
    VectorXd& x = state_.x;
    Matrices drawn;
    for (Path& path : state_.objective.paths) drawn.push_back(path.draw(random_));
    Regression regression = regress(design_, x, drawn, task_.context);
    if (samples(config_, "noise")) {
      for (Index p = 0; p < std::ssize(layout_.pairs); ++p) update_noise(p, regression);
      // A baseline's share of the errors depends on the noise.
      if (!design_.settings.run_baseline_sd.empty())
        regression = regress(design_, x, drawn, task_.context);
    }
    if (rows_.empty()) return;
    for (std::size_t i = 0; i < design_.panels.size(); ++i)
      update_panel(design_.panels[i], regression.panels[i]);
    Trades trades(design_, state_.objective.paths, drawn, x);
    if (samples(config_, "offset")) trades.shift(x, random_);
    if (samples(config_, "loading")) trades.transform(x, random_);
    fix_sign(layout_, x);
  }

  void update_noise(Index pair, const Regression& regression) {
    const Prior& prior = design_.settings.priors.noise;
    const auto log_density = [&](double noise) {
      if (noise < design_.noise_bounds[pair][0] || noise > design_.noise_bounds[pair][1])
        return -kInfinity;
      double cost = prior_cost(prior, noise).value - std::log(noise);
      for (const Index s : stretches_[pair])
        cost += noise_cost(design_.stretches[s], regression.errors[s], noise).value;
      return -cost;
    };
    const double step = 2.4 / std::sqrt(design_.pair_counts[pair] / 2 + noise_precision_);
    double& noise = state_.x[layout_.first_noise() + pair];
    double density = log_density(noise);
    for (int i = 0; i < kNoiseSteps; ++i) {
      const double next = noise * std::exp(step * random_.normal());
      if (const double there = log_density(next); random_.accepts(there - density)) {
        noise = next;
        density = there;
      }
    }
  }

  void update_panel(const Panels::Panel& panel, const Regression::Panel& regression) {
    const double noise = state_.x[layout_.first_noise() + panel.pair];
    const VectorXd prior = prior_precision(design_);
    MatrixXd columns = read_panel(layout_, panel, state_.x);
    MatrixXd precision = regression.information / noise;
    precision.diagonal() += prior;
    const MatrixXd pull = regression.score / noise - prior.asDiagonal() * columns;
    const MatrixXd lower = cholesky(precision(rows_, rows_));
    columns(rows_, Eigen::indexing::all) +=
        solve_lower_transposed(lower, solve_lower(lower, pull(rows_, Eigen::indexing::all)) +
                                          random_.normals(lower.rows(), pull.cols()));
    write_panel(layout_, panel, columns, state_.x);
  }

  const Design& design_;
  const Layout& layout_;
  const SamplerConfig& config_;
  LongTask& task_;
  Random random_;
  TimingMoves timing_;
  State state_;
  std::vector<Index> rows_;                    // of a panel's columns, those that are sampled
  std::vector<std::vector<Index>> stretches_;  // by pair
  double noise_precision_ = noise_prior_precision(design_.settings.priors.noise);
};

}  // namespace

std::vector<Chain> Problem::sample(std::span<const Start> starts, const Execution& execution,
                                   std::span<const Index> only) const {
  const Design& design = shared_->design;
  const SamplerConfig& config = design.settings.sampler;
  for (const std::string& block : config.blocks) {
    if ((block == "filter" || block == "gp") &&
        position(design.layout.timing, block, block_of) == std::ssize(design.layout.timing))
      reject("The block '{}' has no learned parameter to sample.", block);
  }
  const std::vector<Index> chosen = choose_tasks("chain", config.chains, only);
  require_memory("holding the draws",
                 8.0 * static_cast<double>(config.draws * std::ssize(chosen)) *
                     static_cast<double>(layout().size()),
                 Context(execution).memory_limit());
  // What is not sampled stays at the best optimum, so then every chain starts there.
  std::vector<const Start*> eligible{&best_of(starts)};
  for (const Start& start : starts) {
    if (config.blocks.empty() && &start != eligible[0] &&
        start.objective <= eligible[0]->objective + config.start_objective_window)
      eligible.push_back(&start);
  }
  std::vector<Chain> chains(chosen.size());
  run_tasks(execution, "sample", std::ssize(chosen), [&](Index i, LongTask& task) {
    const Start& start = *eligible[chosen[i] % std::ssize(eligible)];
    chains[i] = Sampler(design, chosen[i], task)
                    .run(shared_->inward(start.parameters), shared_->translation);
  });
  return chains;
}

}  // namespace assay::msrm::bayesian
