#pragma once

#include <memory>
#include <vector>

#include "msrm/bayesian/plan.h"

namespace assay::msrm::bayesian {

// The Cholesky factor L of M = I + R 𝒦 Rᵀ, one front at a time. Vectors are factor by node.
//
// A row of R may be all but zero. So the identity is kept out of the sums, and I - M⁻¹ is formed
// without subtracting from one: both then keep their relative precision.
class Factor {
 public:
  // `roots` stacks each node's square block of R. False where rounding has swamped the identity.
  bool compute(std::shared_ptr<const Plan> plan, const VectorXd& coefficients,
               const MatrixXd& roots);

  [[nodiscard]] double log_determinant() const;

  struct Solution {
    MatrixXd x;          // M⁻¹ y
    MatrixXd remainder;  // y - x
  };
  [[nodiscard]] Solution solve(const MatrixXd& y) const;

  [[nodiscard]] MatrixXd whiten(const MatrixXd& y) const;  // L⁻¹ y
  [[nodiscard]] MatrixXd color(const MatrixXd& x) const;   // L x

  // The diagonal blocks of I - M⁻¹, stacked. Sets any `slopes` to the derivatives of the log
  // determinant by the coefficients.
  MatrixXd complement(VectorXd* slopes) const;

 private:
  struct Front {
    MatrixXd roots;
    MatrixXd links;    // to the last state, and beside them what that state held of this front
    MatrixXd columns;  // of L
    std::vector<Index> carried_rows;
  };

  void inherit(const Plan::Step& step, const VectorXd& coefficients,
               const Eigen::Ref<const MatrixXd>& update, Front& front,
               Eigen::Ref<MatrixXd> matrix) const;
  void add_slopes(const Plan::Step& step, const Front& front,
                  const Eigen::Ref<const MatrixXd>& inverse, const MatrixXd& by_link,
                  VectorXd& slopes) const;

  // Goes down the rows of L. pivot(row, sum, diagonal) is given the row's sum over the earlier
  // columns, and returns the entry that multiplies its own column.
  template <typename Pivot>
  void descend(const Pivot& pivot) const;

  std::shared_ptr<const Plan> plan_;
  Index factors_ = 0;
  Index widest_ = 0;
  std::vector<Front> fronts_;
  VectorXd excess_;  // of each squared pivot over one
};

}  // namespace assay::msrm::bayesian
