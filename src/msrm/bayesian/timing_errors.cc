#include "msrm/bayesian/optimizer.h"
#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {
namespace {

constexpr Index kTimeBlocks = 32;
constexpr double kLeastErrorGain = 0.8;

struct Profile {
  MatrixXd covariance;
  MatrixXd directions;  // in which all parameters follow each timing parameter
};

// The Hessian of the profile, from the gradient with all else refitted on either side.
Profile laplace(const Design& design, const VectorXd& x, const std::vector<Index>& inner,
                const VectorXd& curvature, const Execution& execution) {
  const Layout& layout = design.layout;
  const Index count = std::ssize(inner);
  VectorXd free = VectorXd::Ones(x.size());
  free.tail(curvature.size()).setZero();
  MatrixXd hessian(count, count);
  MatrixXd directions = MatrixXd::Zero(x.size(), count);
  run_tasks(execution, "profile", count, [&](Index c, LongTask& task) {
    const Index i = layout.first_timing() + inner[c];
    const Prior& prior = layout.timing[inner[c]].prior;
    const double step =
        std::min({0.2 / std::sqrt(curvature[inner[c]]), x[i] - prior.lower, prior.upper - x[i]});
    Optimizer optimizer(design, free, task);
    const auto slope = [&](double move) -> VectorXd {
      const Start start = optimizer.minimize(x + move * VectorXd::Unit(x.size(), i));
      if (!std::isfinite(start.objective)) return VectorXd::Constant(count, NAN);
      directions.col(c) += view(start.parameters) / (2 * move);
      return optimizer.gradient().tail(curvature.size())(inner);
    };
    hessian.col(c) = (slope(step) - slope(-step)) / (2 * step);
  });
  return {solve_positive((hessian + hessian.transpose()) / 2, MatrixXd::Identity(count, count)),
          directions};
}

// The first share of the data, with the runs laid end to end.
Data beginning(const Design& design, double share) {
  std::map<std::string, double> offsets;
  double total = 0;
  for (const Design::Run& run : design.runs) {
    offsets[run.name] = total - run.domain[0];
    total += run.domain[1] - run.domain[0];
  }
  Data kept;
  for (Stream stream : design.data) {
    const double end = share < 1 ? share * total - offsets.at(stream.run) : INFINITY;
    const std::size_t rows = std::ranges::lower_bound(stream.times, end) - stream.times.begin();
    const bool is_masked = !stream.mask.empty();
    stream.times = stream.times.first(rows);
    stream.values = stream.values.first(rows * stream.features);
    if (is_masked) stream.mask = stream.mask.first(stream.values.size());
    if (is_masked ? std::ranges::count(stream.mask, 0) < std::ssize(stream.mask) : rows > 0)
      kept.push_back(std::move(stream));
  }
  return kept;
}

// The model's own errors hold only if its noise is the data's. These come from how much each block
// of time, given those before it, moves the timing. Being noisy, they may shrink only so far.
MatrixXd from_blocks(const Design& design, const VectorXd& x, const Profile& profile,
                     const Domains& domains, const Execution& execution) {
  VectorXd without_data = VectorXd::Zero(x.size());
  prior_cost(design.settings, design.layout, x, &without_data);
  MatrixXd sums = MatrixXd::Zero(profile.covariance.rows(), kTimeBlocks + 1);
  run_tasks(execution, "blocks", kTimeBlocks, [&](Index block, LongTask& task) {
    Data data = beginning(design, static_cast<double>(block + 1) / kTimeBlocks);
    std::erase_if(data, [&](const Stream& stream) {
      const Flags scored = design.scored(design.run_of(stream.run),
                                         modality_of(design.layout, stream.modality), stream.times);
      for (Index i = 0; i < std::ssize(stream.values); ++i) {
        if (scored[i / stream.features] != 0 && (stream.mask.empty() || stream.mask[i] != 0))
          return false;
      }
      return true;
    });
    if (data.empty()) return;
    const Design smaller(design.settings, design.layout, std::move(data), domains, task.context);
    const Evaluation at = Objective(smaller).value_gradient(x, task.context);
    const VectorXd slope = std::isfinite(at.value) ? VectorXd(at.gradient - without_data)
                                                   : VectorXd::Constant(x.size(), NAN);
    sums.col(block + 1) =
        cpu::product(profile.covariance, cpu::inner_products(profile.directions, slope));
  });
  const MatrixXd moves = sums.rightCols(kTimeBlocks) - sums.leftCols(kTimeBlocks);
  const VectorXd variances = (moves.colwise() - moves.rowwise().mean()).rowwise().squaredNorm() *
                             kTimeBlocks / (kTimeBlocks - 3.0);  // as for Student's t
  const VectorXd gains =
      variances.cwiseQuotient(profile.covariance.diagonal()).cwiseSqrt().cwiseMax(kLeastErrorGain);
  return gains.asDiagonal() * profile.covariance * gains.asDiagonal();
}

// By timing parameter: the slopes of a modality's lag, and of its peak.
MatrixXd delay_slopes(const Layout& layout, const Kernel& kernel, const std::string& modality) {
  constexpr double kStep = 1e-3;
  MatrixXd slopes = MatrixXd::Zero(std::ssize(layout.timing), 2);
  for (Index t = 0; t < slopes.rows(); ++t) {
    if (layout.timing[t].modality != modality) continue;
    if (layout.timing[t].name == "lag") {
      slopes.row(t).setOnes();
      continue;
    }
    Kernel moved = kernel;
    double& value = moved.parameters[kernel.index_of(layout.timing[t].name)];
    const double step = kStep * value;
    value += step;
    slopes(t, 1) = (moved.peak_delay() - kernel.peak_delay()) / step;
  }
  return slopes;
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

Matrix Problem::timing_covariance(std::span<const double> x, TimingErrors kind,
                                  const Execution& execution) const {
  const Design& design = shared_->design;
  const Index count = std::ssize(design.layout.timing);
  Start optimum;
  VectorXd curvature;
  const VectorXd given = shared_->inward(x);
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
    if (kind == TimingErrors::runs) {
      covariance(inner, inner) = jackknife(design, center, inner, domains(), execution);
    } else {
      const Profile profile = laplace(design, center, inner, curvature, execution);
      covariance(inner, inner) = kind == TimingErrors::blocks && profile.covariance.allFinite()
                                     ? from_blocks(design, center, profile, domains(), execution)
                                     : profile.covariance;
    }
  }
  return to_matrix(covariance);
}

std::map<std::string, DelayErrors> Problem::delay_errors(std::span<const double> x,
                                                         const std::string& reference,
                                                         TimingErrors kind,
                                                         const Execution& execution) const {
  const Kernels kernels = kernels_at(layout(), x);
  if (!kernels.contains(reference))
    reject("No response was fitted for the reference '{}'.", reference);
  MatrixXd covariance = view(timing_covariance(x, kind, execution));
  const Eigen::Array<bool, Eigen::Dynamic, 1> unknown = covariance.diagonal().array().isNaN();
  covariance = covariance.array().isNaN().select(0, covariance);
  std::map<std::string, DelayErrors> errors;
  for (const auto& [modality, kernel] : kernels) {
    const MatrixXd slopes = delay_slopes(layout(), kernel, modality) -
                            delay_slopes(layout(), kernels.at(reference), reference);
    const VectorXd sizes =
        covariance.lazyProduct(slopes).cwiseProduct(slopes).colwise().sum().cwiseSqrt();
    const bool is_known = !(unknown && slopes.col(0).array() != 0).any();
    errors[modality] = is_known ? DelayErrors{sizes[0], sizes[1]} : DelayErrors{NAN, NAN};
  }
  return errors;
}

}  // namespace assay::msrm::bayesian
