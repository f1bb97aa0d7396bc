#pragma once

#include <Eigen/Core>

#include <cstddef>
#include <deque>
#include <functional>

// The two halves of L-BFGS. Each engine drives them with its own rules for stopping. They call no
// BLAS, so the libraries that a process has loaded cannot change a result.
namespace assay::lbfgs {

// The last few steps, and how the gradient changed over each.
class History {
 public:
  explicit History(std::size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  // Leaves out a step along which the function barely curves upward. `slope` is the gradient where
  // the step began.
  void remember(Eigen::VectorXd step, Eigen::VectorXd change, const Eigen::VectorXd& slope);

  // The inverse curvature along the newest step, or 1 if there is none.
  [[nodiscard]] double scale() const;

  // The estimated inverse Hessian times `vector`. `first_guess` applies the estimate that holds
  // before any step.
  using Guess = std::function<Eigen::VectorXd(const Eigen::VectorXd&)>;
  [[nodiscard]] Eigen::VectorXd solve(Eigen::VectorXd vector, const Guess& first_guess) const;

 private:
  struct Pair {
    Eigen::VectorXd step;
    Eigen::VectorXd change;
    double overlap;
  };

  std::size_t capacity_;
  std::deque<Pair> pairs_;
};

// The function at the end of a step, and the step's inner product with the gradient at each end.
struct Trial {
  double value;
  double slope_before;
  double slope_after;
};

struct Line {
  double start;           // the function's value there
  double longest;         // the longest step, where 1 is the quasi-Newton step
  double rounding = 0;    // where values differ by less than this, the slopes decide
  double least_gain = 0;  // a failed step that promised less than this ends the search
};

// Looks for a step that lowers the function and flattens its slope. It calls `keep` whenever the
// step just tried is the best so far, and never if there is no such step.
void search_line(const Line& line, const std::function<Trial(double length)>& try_step,
                 const std::function<void()>& keep);

}  // namespace assay::lbfgs
