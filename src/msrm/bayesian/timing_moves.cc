#include "msrm/bayesian/timing_moves.h"

#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

// Of the Student proposal. Its tails must be heavier than the posterior's.
constexpr Index kFreedom = 8;
constexpr double kSingleAcceptance = 0.44;
constexpr Index kLeastWindow = 30;

double student_log_density(const VectorXd& x) {
  return -static_cast<double>(kFreedom + x.size()) / 2 * std::log1p(x.squaredNorm() / kFreedom);
}

double logit(const Prior& prior, double x) {
  const double share =
      std::clamp((x - prior.lower) / (prior.upper - prior.lower), 1e-15, 1 - 1e-15);
  return std::log(share / (1 - share));
}

double log_slope(double logit) {
  return -std::abs(logit) - 2 * std::log1p(std::exp(-std::abs(logit)));
}

}  // namespace

TimingMoves::TimingMoves(const Design& design, std::vector<Index> timing, bool scales, Index warmup)
    : design_(design),
      timing_(std::move(timing)),
      size_(std::ssize(timing_) + (scales ? std::ssize(design.layout.responses) : 0)),
      warmup_(warmup),
      trial_{{}, Objective(design)},
      steps_(VectorXd::Constant(size_, 0.1)) {}

VectorXd TimingMoves::coordinates(const VectorXd& x) const {
  const Layout& layout = design_.layout;
  const Index count = std::ssize(timing_);
  VectorXd z = VectorXd::Zero(size_);
  for (Index i = 0; i < count; ++i)
    z[i] = logit(layout.timing[timing_[i]].prior, x[layout.first_timing() + timing_[i]]);
  if (size_ == count) return z;
  for (const auto& [participant, modality, first, features] : layout.pairs) {
    z[count + modality_of(layout, modality)] +=
        loadings_in(layout, x).middleCols(first, features).squaredNorm();
  }
  z.tail(size_ - count) = z.tail(size_ - count).array().log() / 2;
  return z;
}

double TimingMoves::displace(const VectorXd& step, VectorXd& x) const {
  const Layout& layout = design_.layout;
  const Index count = std::ssize(timing_);
  double log_jacobian = 0;
  for (Index i = 0; i < count; ++i) {
    if (step[i] == 0) continue;
    const Prior& prior = layout.timing[timing_[i]].prior;
    double& value = x[layout.first_timing() + timing_[i]];
    const double before = logit(prior, value);
    value = std::lerp(prior.lower, prior.upper, 1 / (1 + std::exp(-before - step[i])));
    log_jacobian += log_slope(before + step[i]) - log_slope(before);
  }
  if (size_ == count) return log_jacobian;
  for (const auto& [participant, modality, first, features] : layout.pairs) {
    const double growth = step[count + modality_of(layout, modality)];
    loadings_in(layout, x).middleCols(first, features) *= std::exp(growth);
    log_jacobian += growth * static_cast<double>(features * layout.factors);
  }
  return log_jacobian;
}

void TimingMoves::jitter(VectorXd& x, double size, Random& random) const {
  constexpr double kFarthest = 5;  // an optimum on a bound has no logit
  VectorXd step = VectorXd::Zero(size_);
  const VectorXd z = coordinates(x);
  for (Index i = 0; i < std::ssize(timing_); ++i)
    step[i] = std::clamp(z[i], -kFarthest, kFarthest) - z[i] + size * random.normal();
  displace(step, x);
}

bool TimingMoves::attempt(const VectorXd& step, double log_proposal_ratio, State& state,
                          Random& random, Context& context) {
  trial_.x = state.x;
  const double log_jacobian = displace(step, trial_.x);
  trial_.at = trial_.objective.value(trial_.x, context);
  if (!random.accepts(state.at.value - trial_.at.value + log_jacobian + log_proposal_ratio))
    return false;
  std::swap(state, trial_);
  return true;
}

// The window's mean and covariance, with a little of the single steps' to keep it regular.
void TimingMoves::learn() {
  const Index count = std::ssize(window_) / size_;
  if (count < kLeastWindow + 2 * size_) return;
  const Eigen::Map<const MatrixXd> draws(window_.data(), size_, count);
  center_ = draws.rowwise().mean();
  const MatrixXd spread = (draws.colwise() - center_).transpose();
  MatrixXd covariance = cpu::inner_products(spread, spread);
  covariance.diagonal() += steps_.cwiseAbs2();
  root_ = cholesky(covariance / static_cast<double>(count));
  window_.clear();
}

void TimingMoves::move(Index sweep, State& state, Random& random, Context& context) {
  if (size_ == 0) return;
  const Index count = std::ssize(timing_);
  if (root_.size() == 0) {
    for (Index i = 0; i < size_; ++i) {
      const bool moved = attempt(steps_[i] * random.normal() * VectorXd::Unit(size_, i), 0, state,
                                 random, context);
      if (sweep < warmup_)
        steps_[i] *=
            std::exp(2 * (moved - kSingleAcceptance) / std::sqrt(static_cast<double>(sweep + 1)));
    }
  } else {
    const double length = 2.38 / std::sqrt(static_cast<double>(size_));
    attempt(length * cpu::product(root_, random.normals(size_)), 0, state, random, context);
    if (count > 0) {
      // A fresh timing, with the scales following it along their regression.
      const VectorXd here = solve_lower(root_.topLeftCorner(count, count),
                                        (coordinates(state.x) - center_).head(count));
      const double width = std::sqrt(kFreedom / random.normals(kFreedom).squaredNorm());
      const VectorXd there = width * random.normals(count);
      const bool moved =
          attempt(cpu::product(root_.leftCols(count), there - here),
                  student_log_density(here) - student_log_density(there), state, random, context);
      accepted_ += sweep >= warmup_ && moved ? 1 : 0;
      proposed_ += sweep >= warmup_ ? 1 : 0;
    }
  }
  if (sweep < warmup_ / 20 || sweep >= warmup_) return;
  for (const double value : coordinates(state.x)) window_.push_back(value);
  const Index done = sweep + 1;
  if (done == warmup_ / 8 || done == warmup_ / 4 || done == warmup_ / 2 || done == warmup_) learn();
}

}  // namespace assay::msrm::bayesian
