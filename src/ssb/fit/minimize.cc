#include "ssb/fit/minimize.h"

#include <optional>
#include <utility>

#include "core/lbfgs.h"

namespace assay::ssb {
namespace {

constexpr std::size_t kHistory = 12;
constexpr int kMaxEvaluations = 80;
constexpr double kLongestStep = 1e3;  // in quasi-Newton steps

struct Step {
  Eigen::VectorXd move;
  Evaluation end;
};

}  // namespace

void minimize(const Objective& objective, const Evaluation& start, double tolerance) {
  lbfgs::History history(kHistory);
  Eigen::VectorXd point = Eigen::VectorXd::Zero(start.gradient.size());
  Evaluation here = start;
  int evaluations = 1;
  while (here.gradient.squaredNorm() / 2 > tolerance && evaluations < kMaxEvaluations) {
    const Eigen::VectorXd direction = history.solve(
        -here.gradient,
        [&](const Eigen::VectorXd& v) -> Eigen::VectorXd { return history.scale() * v; });
    Step tried;
    std::optional<Step> best;
    lbfgs::search_line(
        {.start = here.value, .longest = kLongestStep, .least_gain = tolerance},
        [&](double length) {
          ++evaluations;
          tried.move = length * direction;
          tried.end = objective(point + tried.move);
          return lbfgs::Trial{tried.end.value, here.gradient.dot(tried.move),
                              tried.end.gradient.dot(tried.move)};
        },
        [&] { best = tried; });
    if (!best || here.value - best->end.value < tolerance) return;
    point += best->move;
    history.remember(best->move, best->end.gradient - here.gradient, here.gradient);
    here = std::move(best->end);
  }
}

}  // namespace assay::ssb
