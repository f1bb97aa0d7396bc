#pragma once

#include "msrm/bayesian/layout.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm::bayesian {

// Between the parameters of the original features, which callers see, and those of the prepared
// ones, which are fitted.
class Translation {
 public:
  // The preparations must outlive it.
  Translation(Layout original, Preparations all);

  [[nodiscard]] VectorXd inward(const VectorXd& x) const;
  [[nodiscard]] VectorXd outward(const VectorXd& x) const;
  [[nodiscard]] VectorXd slopes_outward(const VectorXd& slopes) const;
  // The same, from a fit: with one factor, the anchor's loading is made positive.
  [[nodiscard]] VectorXd signed_outward(const VectorXd& x) const;
  [[nodiscard]] Start outward(Start start, bool with_sign) const;

  // Nothing for a pair whose features are used as they are.
  [[nodiscard]] const Preparation* preparation(Index outer_pair) const;
  // The size of the inner layout's list, for a pair that has no feature left.
  [[nodiscard]] Index inner_pair(Index outer_pair) const { return inner_pairs_[outer_pair]; }
  // A pair's outer variance of noise, which is the mean of its features', over the inner one.
  [[nodiscard]] double noise_gain(Index outer_pair) const { return noise_gains_[outer_pair]; }

  Layout outer;
  Layout inner;
  Preparations preparations;

 private:
  enum class Way { inward, outward, slopes };
  [[nodiscard]] VectorXd carry(const VectorXd& x, Way way) const;

  std::vector<Index> inner_pairs_;
  std::vector<double> noise_gains_;  // by outer pair
};

}  // namespace assay::msrm::bayesian
