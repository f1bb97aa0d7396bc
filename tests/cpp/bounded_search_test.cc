#include "msrm/bounded_search.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace assay::msrm {
namespace {

using Eigen::Vector4d;
using Eigen::VectorXd;

double rosenbrock(const VectorXd& x, VectorXd& gradient) {
  double value = 0;
  for (int i = 0; i + 1 < x.size(); ++i) {
    const double off = x[i + 1] - x[i] * x[i];
    value += 100 * off * off + (1 - x[i]) * (1 - x[i]);
    gradient[i] += -400 * off * x[i] - 2 * (1 - x[i]);
    gradient[i + 1] += 200 * off;
  }
  return value;
}

struct Milestone {
  int steps;
  int evaluations;
  double value;
};

void expect_way(const Vector4d& lower, const Vector4d& upper, const std::vector<Milestone>& way) {
  for (const Milestone& milestone : way) {
    int evaluations = 0;
    const auto counted = [&](const VectorXd& x, VectorXd& gradient) {
      ++evaluations;
      return rosenbrock(x, gradient);
    };
    const BoundedSearch search{
        .lower = lower, .upper = upper, .history = 3, .most_steps = milestone.steps};
    const double value = search.minimize(counted, Vector4d(-1.2, 1, 0.1, -0.5)).value;
    EXPECT_NEAR(value, milestone.value, 1e-8 * milestone.value);
    EXPECT_EQ(evaluations, milestone.evaluations);
  }
}

// The values are SciPy 1.17's.
TEST(BoundedSearch, TakesTheStepsOfSciPy) {
  const double none = INFINITY;
  expect_way(Vector4d::Constant(-none), Vector4d::Constant(none),
             {{1, 2, 46.5643410586}, {6, 7, 3.704258016}, {15, 17, 3.59773072474}});
  expect_way({-2, -2, 0.5, -2}, {2, 0.8, 2, 2},
             {{1, 3, 71.5872039936}, {6, 8, 0.765230009771}, {15, 17, 0.186124172899}});
  expect_way({-none, -none, -3, -none}, {none, none, 0.2, none},
             {{1, 2, 10.6630993554}, {6, 7, 3.65672672182}, {15, 21, 2.391827955}});
}

TEST(BoundedSearch, BacksAwayFromWhereTheFunctionIsInfinite) {
  const auto walled = [](const VectorXd& x, VectorXd& gradient) -> double {
    if (x[0] > 1.5) return INFINITY;
    gradient[0] = 2 * (x[0] - 1);
    return (x[0] - 1) * (x[0] - 1);
  };
  const BoundedSearch search{.lower = VectorXd::Constant(1, -9),
                             .upper = VectorXd::Constant(1, 9),
                             .projected_gradient = 1e-9};
  const BoundedSearch::Result end = search.minimize(walled, VectorXd::Constant(1, -2));
  EXPECT_EQ(end.ending, BoundedSearch::Ending::converged);
  EXPECT_NEAR(end.point[0], 1, 1e-9);
}

}  // namespace
}  // namespace assay::msrm
