#pragma once

#include <optional>
#include <vector>

#include "msrm/bayesian/factor.h"
#include "msrm/bayesian/passes.h"
#include "msrm/random.h"

namespace assay::msrm::bayesian {

// The posterior of the filtered path at one run's nodes. Paths are factor by node.
class Path {
 public:
  // False where the numbers are beyond float64.
  bool compute(std::shared_ptr<const Plan> plan, const Covariance& covariance,
               const Evidence& evidence, Index memory_limit);

  [[nodiscard]] const MatrixXd& mean() const { return mean_.path; }
  // What the path adds to the negative log likelihood of the errors about its mean.
  [[nodiscard]] double cost() const;
  // Whether a node's precision is too near singular for S = 𝒦 + D⁻¹.
  [[nodiscard]] const Flags& singular() const { return singular_; }

  struct Uncertainty {
    MatrixXd nodes;     // each node's covariance, as a column
    Matrices of_sums;   // by baseline
    double determined;  // how many of the nodes the data has fixed, in effect
  };
  // Adds to any `slopes` those of the negative log likelihood.
  Uncertainty uncertainty(Covariance::Slopes* slopes) const;

  MatrixXd draw(Random& random);
  // Each row times the inverse root of the prior. It must follow a draw.
  [[nodiscard]] MatrixXd whiten(const MatrixXd& paths) const;

 private:
  struct Solution {
    MatrixXd path;
    MatrixXd weights;  // the path is 𝒦 times these
  };

  void find_roots(const MatrixXd& precision);
  [[nodiscard]] Solution solve_scaled(const MatrixXd& y) const;
  [[nodiscard]] Solution solve(const MatrixXd& pull) const;
  bool add_baselines(const Evidence& evidence, Index memory_limit);

  std::shared_ptr<const Plan> plan_;
  VectorXd coefficients_;
  MatrixXd roots_;          // R, with RᵀR the precision, a block for each node
  MatrixXd inverse_roots_;  // R⁻ᵀ
  Flags singular_;
  Factor factor_;
  Solution mean_;
  double log_determinant_ = 0;

  // Baselines add extra_paths_ extra_paths_ᵀ to the covariance.
  MatrixXd extra_paths_;
  MatrixXd extra_weights_;
  Matrices of_sums_;

  std::optional<Factor> prior_;
  double prior_gain_ = 0;
};

}  // namespace assay::msrm::bayesian
