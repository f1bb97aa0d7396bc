#pragma once

#include <optional>

#include "core/lbfgs.h"
#include "core/long_tasks.h"
#include "msrm/bayesian/preconditioner.h"

namespace assay::msrm::bayesian {

// Preconditioned L-BFGS within the priors' bounds, on the parameters where `free` is 1.
class Optimizer {
 public:
  Optimizer(const Design& design, VectorXd free, LongTask& task);

  // EM steps with the timing held. They are slow to finish but safe from a poor start.
  // Returns the objective.
  double warm_up(VectorXd& x, Index steps);

  // It gives up if it falls far behind an objective that is `known` to be within reach.
  Start minimize(const VectorXd& x, double known = INFINITY);

  // These two are where the last search ended.
  [[nodiscard]] const VectorXd& gradient() const { return here_.at.gradient; }
  // Along each timing parameter alone.
  const VectorXd& measure_curvature();

 private:
  struct Point {
    VectorXd x;
    VectorXd z;  // with the noise logarithmic
    Evaluation at;
    VectorXd slope;  // by z
  };

  Point evaluate(VectorXd z);
  [[nodiscard]] VectorXd coordinates(VectorXd x) const;
  // 1 for the free parameters that no bound holds back.
  [[nodiscard]] VectorXd movable() const;
  [[nodiscard]] double steepest() const;
  VectorXd direction(const VectorXd& movable);
  [[nodiscard]] double longest_step(const VectorXd& direction) const;
  std::optional<Point> line_search(const VectorXd& direction);
  [[nodiscard]] Start report(Index iterations, std::string message) const;

  const Design& design_;
  const Layout& layout_;
  VectorXd free_;
  LongTask& task_;
  MemoryLedger::Reservation reserved_;
  Objective objective_;
  std::vector<Interval> bounds_;  // from the noise on
  VectorXd curvature_;
  Point here_;
  lbfgs::History history_;
  Index evaluations_ = 0;
};

}  // namespace assay::msrm::bayesian
