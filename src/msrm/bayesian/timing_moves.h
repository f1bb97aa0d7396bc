#pragma once

#include <vector>

#include "msrm/bayesian/objective.h"

namespace assay::msrm::bayesian {

// A chain's parameters, with the paths' posterior there.
struct State {
  VectorXd x;
  Objective objective;
  Evaluation at = {};
};

// Metropolis moves with the path integrated out, for what the path would otherwise pin down: the
// timing parameters, and each modality's overall scale, which trades against its response's width.
class TimingMoves {
 public:
  // `timing` lists the timing parameters to move.
  TimingMoves(const Design& design, std::vector<Index> timing, bool scales, Index warmup);

  void jitter(VectorXd& x, double size, Random& random) const;

  // The proposals adapt only while `sweep` is within the warm-up.
  void move(Index sweep, State& state, Random& random, Context& context);

  // Since the warm-up, of the proposals that do not depend on the last timing.
  [[nodiscard]] double acceptance() const { return accepted_ / proposed_; }

 private:
  // The timing parameters' logits within their bounds, then the logarithms of the scales.
  [[nodiscard]] VectorXd coordinates(const VectorXd& x) const;
  // Returns the logarithm of the Jacobian.
  double displace(const VectorXd& step, VectorXd& x) const;
  bool attempt(const VectorXd& step, double log_proposal_ratio, State& state, Random& random,
               Context& context);
  void learn();

  const Design& design_;
  std::vector<Index> timing_;
  Index size_;
  Index warmup_;
  State trial_;
  VectorXd steps_;  // for one coordinate at a time, until there is a covariance
  std::vector<double> window_;
  VectorXd center_;
  MatrixXd root_;
  double accepted_ = 0;
  double proposed_ = 0;
};

}  // namespace assay::msrm::bayesian
