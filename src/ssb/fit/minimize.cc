#include "ssb/fit/minimize.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

// L-BFGS-B 3.0 is Fortran and ships no header. The last two arguments are the strings' lengths.
extern "C" void setulb_(const int* n, const int* m, double* x, const double* lower,
                        const double* upper, const int* bound_kinds, double* f, double* g,
                        const double* factr, const double* pgtol, double* wa, int* iwa, char* task,
                        const int* iprint, char* csave, int* lsave, int* isave, double* dsave,
                        std::size_t task_length, std::size_t csave_length);

namespace assay::ssb {
namespace {

constexpr int kHistory = 12;
constexpr int kMaxEvaluations = 80;
constexpr int kSilent = -1;
constexpr std::size_t kTextLength = 60;

}  // namespace

void minimize(const Objective& objective, const Evaluation& start, double tolerance) {
  const int size = static_cast<int>(start.gradient.size());
  const auto converged = [&](const Evaluation& at) {
    return !(at.gradient.squaredNorm() / 2 > tolerance);
  };
  if (converged(start)) return;

  // The library's first step has unit length. In these units that is Newton's step.
  const double unit = start.gradient.norm();
  Eigen::VectorXd x = Eigen::VectorXd::Zero(size);
  Eigen::VectorXd gradient = x;
  const std::vector<double> no_bounds(size);
  const std::vector<int> unbounded(size);
  std::vector<double> work((2 * kHistory + 5) * size + (11 * kHistory + 8) * kHistory);
  std::vector<int> integer_work(3 * no_bounds.size());
  std::string task = "START";
  task.resize(kTextLength, ' ');
  std::array<char, kTextLength> csave{};
  std::array<int, 4> lsave{};
  std::array<int, 44> isave{};
  std::array<double, 29> dsave{};
  const double no_test = 0;

  double value = 0;
  double lowest = start.value;
  double last_iterate = start.value;
  for (int evaluations = 0; evaluations < kMaxEvaluations;) {
    setulb_(&size, &kHistory, x.data(), no_bounds.data(), no_bounds.data(), unbounded.data(),
            &value, gradient.data(), &no_test, &no_test, work.data(), integer_work.data(),
            task.data(), &kSilent, csave.data(), lsave.data(), isave.data(), dsave.data(),
            kTextLength, kTextLength);
    if (task.starts_with("NEW_X")) {
      if (std::exchange(last_iterate, lowest) - lowest < tolerance) break;
      continue;
    }
    if (!task.starts_with("FG")) break;
    const Evaluation at = evaluations++ == 0 ? start : objective(unit * x);
    if (at.value < lowest) {
      lowest = at.value;
      if (converged(at)) break;
    }
    value = at.value / (unit * unit);
    gradient = at.gradient / unit;
  }
}

}  // namespace assay::ssb
