#include "msrm/bayesian/optimizer.h"
#include "msrm/bayesian/shared.h"
#include "msrm/call.h"

namespace assay::msrm::bayesian {
namespace {

// The Hessian of the profile, from the gradient with all else refitted on either side.
MatrixXd laplace(const Design& design, const VectorXd& x, const std::vector<Index>& inner,
                 const VectorXd& curvature, const Execution& execution) {
  const Layout& layout = design.layout;
  const Index count = std::ssize(inner);
  VectorXd free = VectorXd::Ones(x.size());
  free.tail(curvature.size()).setZero();
  MatrixXd hessian(count, count);
  run_tasks(execution, "profile", count, [&](Index c, LongTask& task) {
    const Index i = layout.first_timing() + inner[c];
    const Prior& prior = layout.timing[inner[c]].prior;
    const double step =
        std::min({0.2 / std::sqrt(curvature[inner[c]]), x[i] - prior.lower, prior.upper - x[i]});
    Optimizer optimizer(design, free, task);
    const auto slope = [&](double move) -> VectorXd {
      const Start start = optimizer.minimize(x + move * VectorXd::Unit(x.size(), i));
      if (!std::isfinite(start.objective)) return VectorXd::Constant(count, NAN);
      return optimizer.gradient().tail(curvature.size())(inner);
    };
    hessian.col(c) = (slope(step) - slope(-step)) / (2 * step);
  });
  return solve_positive((hessian + hessian.transpose()) / 2, MatrixXd::Identity(count, count));
}

MatrixXd jackknife(const Design& design, const VectorXd& x, const std::vector<Index>& inner,
                   const std::map<std::string, Interval>& domains, const Execution& execution) {
  const Index runs = std::ssize(design.runs);
  if (runs < 2) reject("Errors over runs need two runs or more.");
  MatrixXd estimates(inner.size(), runs);
  run_tasks(execution, "jackknife", runs, [&](Index run, LongTask& task) {
    Data rest = design.data;
    std::erase_if(rest, [&](const Stream& stream) { return stream.run == design.runs[run].name; });
    const Design smaller(design.settings, design.layout, std::move(rest), domains, task.context);
    const Start start = Optimizer(smaller, VectorXd::Ones(x.size()), task).minimize(x);
    estimates.col(run) = view(start.parameters).tail(std::ssize(design.layout.timing))(inner);
  });
  const MatrixXd spread = estimates.colwise() - estimates.rowwise().mean();
  return spread.lazyProduct(spread.transpose()) * (1 - 1 / static_cast<double>(runs));
}

}  // namespace

Matrix Problem::timing_covariance(std::span<const double> x, bool over_runs,
                                  const Execution& execution) const {
  const Design& design = shared_->design;
  const Index count = std::ssize(design.layout.timing);
  Start optimum;
  VectorXd curvature;
  const VectorXd given = checked_parameters(design.layout, x);
  run_tasks(execution, "curvature", 1, [&](Index, LongTask& task) {
    Optimizer optimizer(design, VectorXd::Ones(given.size()), task);
    optimum = optimizer.minimize(given);
    if (!std::isfinite(optimum.objective))
      reject("The objective is not finite at these parameters.");
    curvature = optimizer.measure_curvature();
  });
  std::vector<Index> inner;
  for (Index t = 0; t < count; ++t) {
    if (std::ranges::count(optimum.at_bounds, design.layout.first_timing() + t) == 0)
      inner.push_back(t);
  }
  MatrixXd covariance = MatrixXd::Constant(count, count, NAN);
  if (!inner.empty()) {
    const VectorXd center = view(optimum.parameters);
    covariance(inner, inner) = over_runs ? jackknife(design, center, inner, domains(), execution)
                                         : laplace(design, center, inner, curvature, execution);
  }
  return to_matrix(covariance);
}

}  // namespace assay::msrm::bayesian
