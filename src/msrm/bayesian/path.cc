#include "msrm/bayesian/path.h"

#include <limits>
#include <stdexcept>

#include "core/memory.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

// Stands for zero. The factor keeps relative precision, so one can divide by its root.
constexpr double kLeastPrecision = 1e-60;

// Smooth paths make 𝐊 singular in float64. Draws alone add this share of its diagonal to it.
constexpr double kDrawNugget = 1e-10;

// Each node's block of `blocks`, or its transpose, times that node's column.
template <bool kTransposed>
MatrixXd times_blocks(const MatrixXd& blocks, const MatrixXd& x) {
  const Index k = x.rows();
  MatrixXd result(k, x.cols());
  for (Index first = 0; first < x.size(); first += k) {
    for (Index a = 0; a < k; ++a) {
      double sum = 0;
      for (Index b = 0; b < k; ++b)
        sum += (kTransposed ? blocks(first + b, a) : blocks(first + a, b)) * x(first + b);
      result(first + a) = sum;
    }
  }
  return result;
}

}  // namespace

// Nodes go by modality and time, so most have the precision of the one before, or of the
// one before a censored row.
void Path::find_roots(const MatrixXd& precision) {
  const double guard = std::sqrt(std::numeric_limits<double>::epsilon());
  const Index k = mean_.path.rows();
  roots_.resize(k * precision.cols(), k);
  inverse_roots_.resize(roots_.rows(), k);
  singular_.resize(precision.cols());
  for (Index j = 0, known = 0; j < precision.cols(); ++j) {
    if (j > 0 && precision.col(j) == precision.col(j - 1)) {
      known = j - 1;
    } else if (j == 0 || precision.col(j) != precision.col(known)) {
      const auto [values, vectors] = symmetric_spectrum(precision.col(j).reshaped(k, k));
      const VectorXd sizes = values.cwiseMax(kLeastPrecision).cwiseSqrt();
      roots_.middleRows(j * k, k) = sizes.asDiagonal() * vectors.transpose();
      inverse_roots_.middleRows(j * k, k) = sizes.cwiseInverse().asDiagonal() * vectors.transpose();
      singular_[j] = !(values[0] > guard * std::max(values[k - 1], 1.0));
      continue;
    }
    singular_[j] = singular_[known];
    for (Index b = 0; b < k; ++b) {
      for (Index a = 0; a < k; ++a) {
        roots_(j * k + a, b) = roots_(known * k + a, b);
        inverse_roots_(j * k + a, b) = inverse_roots_(known * k + a, b);
      }
    }
  }
}

Path::Solution Path::solve_scaled(const MatrixXd& y) const {
  const auto [x, remainder] = factor_.solve(y);
  return {times_blocks<true>(inverse_roots_, remainder), times_blocks<true>(roots_, x)};
}

Path::Solution Path::solve(const MatrixXd& pull) const {
  return solve_scaled(times_blocks<false>(inverse_roots_, pull));
}

bool Path::compute(std::shared_ptr<const Plan> plan, const Covariance& covariance,
                   const Evidence& evidence, Index memory_limit) {
  VectorXd coefficients = plan->coefficients(covariance);
  if (plan != plan_ || coefficients != coefficients_) prior_.reset();
  plan_ = std::move(plan);
  coefficients_ = std::move(coefficients);
  mean_.path.resizeLike(evidence.pull);
  if (!evidence.precision.allFinite()) return false;
  find_roots(evidence.precision);
  if (!factor_.compute(plan_, coefficients_, roots_)) return false;
  log_determinant_ = factor_.log_determinant();
  mean_ = solve(evidence.pull);
  return add_baselines(evidence, memory_limit) && std::isfinite(cost());
}

// Woodbury's identity, with a column for each factor of each stretch that has a baseline.
bool Path::add_baselines(const Evidence& evidence, Index memory_limit) {
  const Index k = evidence.pull.rows();
  const Index size = evidence.pull.size();
  const Index rank = k * std::ssize(evidence.baselines);
  require_memory("the run baselines of this many different masks",
                 40.0 * static_cast<double>(rank) * static_cast<double>(size + rank), memory_limit);
  extra_paths_.resize(size, rank);
  extra_weights_.resize(size, rank);
  of_sums_.clear();
  if (rank == 0) return true;
  MatrixXd sums = MatrixXd::Zero(size, rank);
  MatrixXd roots = MatrixXd::Zero(rank, rank);
  for (Index c = 0; c < rank; ++c) {
    const auto& [stretch, strength] = evidence.baselines[c / k];
    for (Index n = 0; n < stretch->ones.size(); ++n)
      sums(stretch->nodes[n] * k + c % k, c) = stretch->ones[n];
    const Solution column = solve(sums.col(c).reshaped(k, size / k));
    extra_paths_.col(c) = column.path.reshaped();
    extra_weights_.col(c) = column.weights.reshaped();
    if (c % k > 0) continue;
    const auto [values, vectors] = symmetric_spectrum(strength);
    roots.block(c, c, k, k) = vectors * values.cwiseMax(0).cwiseSqrt().asDiagonal();
  }
  const MatrixXd among = cpu::inner_products(sums, extra_paths_);
  const MatrixXd lower = cholesky(MatrixXd::Identity(rank, rank) -
                                  cpu::inner_products(roots, cpu::product(among, roots)));
  if (!lower.allFinite()) return false;
  log_determinant_ += 2 * lower.diagonal().array().log().sum();
  const MatrixXd mixing = solve_lower(lower, roots.transpose()).transpose();
  extra_paths_ = cpu::product(extra_paths_, mixing);
  extra_weights_ = cpu::product(extra_weights_, mixing);
  const MatrixXd shares =
      cpu::inner_products(extra_paths_, view(std::span(evidence.pull.data(), size)));
  mean_.path.reshaped() += cpu::product(extra_paths_, shares);
  mean_.weights.reshaped() += cpu::product(extra_weights_, shares);
  const MatrixXd added = cpu::inner_products(extra_paths_, sums);
  for (Index c = 0; c < rank; c += k) {
    of_sums_.emplace_back(among.block(c, c, k, k) +
                          cpu::inner_products(added.middleCols(c, k), added.middleCols(c, k)));
  }
  return true;
}

double Path::cost() const {
  return (mean_.weights.cwiseProduct(mean_.path).sum() + log_determinant_) / 2;
}

Path::Uncertainty Path::uncertainty(Covariance::Slopes* slopes) const {
  const Index k = mean_.path.rows();
  const Index nodes = mean_.path.cols();
  VectorXd by_coefficient;
  const MatrixXd blocks = factor_.complement(slopes != nullptr ? &by_coefficient : nullptr);
  Uncertainty result{MatrixXd(k * k, nodes), of_sums_, 0};
  MatrixXd half(k, k);
  for (Index j = 0; j < nodes; ++j) {
    const auto inverse = inverse_roots_.middleRows(j * k, k);
    half = blocks.middleRows(j * k, k).lazyProduct(inverse);
    Eigen::Map<MatrixXd> covariance(&result.nodes(0, j), k, k);
    covariance = inverse.transpose().lazyProduct(half);
    if (extra_paths_.cols() > 0)
      cpu::add_outer(1, extra_paths_.middleRows(j * k, k), extra_paths_.middleRows(j * k, k),
                     covariance);
    result.determined += blocks.middleRows(j * k, k).trace() / static_cast<double>(k);
  }
  if (slopes == nullptr) return result;
  plan_->add_quadratic_slopes(coefficients_, mean_.weights, -1, by_coefficient);
  for (const auto column : extra_weights_.colwise())
    plan_->add_quadratic_slopes(coefficients_, column.reshaped(k, nodes), -1, by_coefficient);
  plan_->add_slopes(by_coefficient / 2, *slopes);
  return result;
}

// Matheron's rule: a draw from the prior, less its own regression on simulated data.
MatrixXd Path::draw(Random& random) {
  const Index k = mean_.path.rows();
  const Index nodes = mean_.path.cols();
  if (!prior_) {
    double largest = 0;
    for (const Plan::Step& step : plan_->steps) {
      for (Index j = 0; j < step.pivots; ++j)
        largest = std::max(largest, coefficients_[step.first_coupling + j * step.size() + j]);
    }
    prior_gain_ = 1 / std::sqrt(kDrawNugget * largest);
    if (!prior_.emplace().compute(plan_, coefficients_, MatrixXd::Constant(nodes, 1, prior_gain_)))
      throw std::runtime_error("The path's prior covariance could not be factored.");
  }
  MatrixXd path(k, nodes);
  for (auto row : path.rowwise()) row = prior_->color(random.normals(1, nodes)) / prior_gain_;
  path +=
      mean_.path - solve_scaled(times_blocks<false>(roots_, path) + random.normals(k, nodes)).path;
  path.reshaped() += cpu::product(extra_paths_, random.normals(extra_paths_.cols()));
  return path;
}

MatrixXd Path::whiten(const MatrixXd& paths) const {
  MatrixXd white = prior_gain_ * paths;
  for (auto row : white.rowwise()) row = prior_.value().whiten(row);
  return white;
}

}  // namespace assay::msrm::bayesian
