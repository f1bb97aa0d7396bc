#include "msrm/bayesian/optimizer.h"

#include "core/memory.h"
#include "core/numbers.h"

namespace assay::msrm::bayesian {
namespace {

constexpr std::size_t kHistory = 24;
constexpr Index kCurvaturePeriod = 20;
constexpr Index kPatience = 40;
constexpr Index kCatchUpPeriod = 12;
constexpr double kFarBehind = 10;
constexpr Index kTrialsOfALostSearch = 8;
constexpr Index kMostLostSearches = 5;
constexpr double kLongestLogNoiseStep = 3;
constexpr double kLongestTimingStep = 0.2;  // of the range
// Near the optimum the objective's rounding exceeds what a step gains, and slopes must decide.
constexpr double kRounding = 1e-12;

bool near(double x, double bound) {
  return std::abs(x - bound) <= 1e-7 * std::max(1.0, std::abs(x));
}

}  // namespace

Optimizer::Optimizer(const Design& design, VectorXd free, LongTask& task)
    : design_(design),
      layout_(design.layout),
      free_(std::move(free)),
      task_(task),
      objective_(design),
      bounds_(design.noise_bounds),
      curvature_(VectorXd::Ones(std::ssize(layout_.timing))),
      history_(kHistory) {
  constexpr Index kOtherVectors = 20;
  const Index bytes =
      Index{sizeof(double)} * (2 * Index{kHistory} + kOtherVectors) * layout_.size();
  require_memory("a search for this many parameters", static_cast<double>(bytes),
                 task.context.memory_limit());
  reserved_ = task.context.memory().reserve(bytes);
  for (const Layout::Timing& timing : layout_.timing)
    bounds_.push_back({timing.prior.lower, timing.prior.upper});
}

VectorXd Optimizer::coordinates(VectorXd x) const {
  for (Index i = layout_.first_noise(); i < layout_.first_timing(); ++i) x[i] = std::log(x[i]);
  return x;
}

Optimizer::Point Optimizer::evaluate(VectorXd z) {
  VectorXd x = z;
  for (Index i = layout_.first_noise(); i < x.size(); ++i) {
    const bool noise = i < layout_.first_timing();
    const auto [low, high] = bounds_[i - layout_.first_noise()];
    const double wanted = noise ? std::exp(z[i]) : z[i];
    x[i] = std::clamp(wanted, low, high);
    if (x[i] != wanted) z[i] = noise ? std::log(x[i]) : x[i];
  }
  ++evaluations_;
  Evaluation at = objective_.value_gradient(x, task_.context);
  VectorXd slope = at.gradient;
  for (Index i = layout_.first_noise(); i < layout_.first_timing() && slope.size() > 0; ++i)
    slope[i] *= x[i];
  return {std::move(x), std::move(z), std::move(at), std::move(slope)};
}

double Optimizer::warm_up(VectorXd& x, Index steps) {
  Point point = evaluate(coordinates(x));
  for (Index step = 0; step < steps && std::isfinite(point.at.value); ++step) {
    VectorXd move = Preconditioner(design_, point.x, point.at, curvature_, false)(
        point.slope.cwiseProduct(free_), task_.context);
    move.tail(curvature_.size()).setZero();
    // EM's step is linear in the variance itself.
    for (Index i = layout_.first_noise(); i < layout_.first_timing(); ++i)
      move[i] = -std::log(std::clamp(1 - move[i], 1e-2, 1e2));
    Point next = evaluate(point.z - move);
    if (!(next.at.value < point.at.value)) break;
    point = std::move(next);
  }
  x = point.x;
  return point.at.value;
}

VectorXd Optimizer::movable() const {
  VectorXd mask = free_;
  for (Index i = layout_.first_noise(); i < mask.size(); ++i) {
    const double bound = bounds_[i - layout_.first_noise()][here_.slope[i] > 0 ? 0 : 1];
    if (near(here_.x[i], bound)) mask[i] = 0;
  }
  return mask;
}

double Optimizer::steepest() const {
  return here_.at.gradient.cwiseProduct(movable()).lpNorm<Eigen::Infinity>();
}

const VectorXd& Optimizer::measure_curvature() {
  for (Index t = 0; t < curvature_.size(); ++t) {
    const Index i = layout_.first_timing() + t;
    if (free_[i] == 0) continue;
    const auto [low, high] = bounds_[i - layout_.first_noise()];
    const double step = std::copysign(1e-4 * (high - low), (low + high) / 2 - here_.x[i]);
    const Point probe = evaluate(here_.z + step * VectorXd::Unit(free_.size(), i));
    const double bend =
        std::isfinite(probe.at.value) ? (probe.slope[i] - here_.slope[i]) / step : 0;
    curvature_[t] = std::max(std::abs(bend), 1 / square(high - low));
  }
  return curvature_;
}

VectorXd Optimizer::direction(const VectorXd& movable) {
  const bool trades = free_.head(layout_.first_noise()).minCoeff() > 0;
  const auto precondition = [&](const VectorXd& slope) -> VectorXd {
    return Preconditioner(design_, here_.x, here_.at, curvature_, trades)(slope, task_.context);
  };
  return history_.solve(-here_.slope.cwiseProduct(movable), precondition).cwiseProduct(movable);
}

double Optimizer::longest_step(const VectorXd& direction) const {
  double longest = INFINITY;
  for (Index i = layout_.first_noise(); i < direction.size(); ++i) {
    const auto [low, high] = bounds_[i - layout_.first_noise()];
    const double limit =
        i < layout_.first_timing() ? kLongestLogNoiseStep : kLongestTimingStep * (high - low);
    longest = std::min(longest, limit / std::abs(direction[i]));
  }
  return longest;
}

std::optional<Optimizer::Point> Optimizer::line_search(const VectorXd& direction) {
  const double longest = longest_step(direction);
  const double rounding = kRounding * (std::abs(here_.at.value) + design_.pair_counts.sum());
  Point tried;
  const auto try_step = [&](double length) {
    tried = evaluate(here_.z + length * direction);
    const VectorXd step = tried.z - here_.z;
    return lbfgs::Trial{tried.at.value, here_.slope.dot(step),
                        std::isfinite(tried.at.value) ? tried.slope.dot(step) : INFINITY};
  };
  std::optional<Point> best;
  lbfgs::search_line({here_.at.value, longest, rounding}, try_step,
                     [&] { best = std::move(tried); });
  return best;
}

Start Optimizer::minimize(const VectorXd& x, double known) {
  const SearchConfig& config = design_.settings.search;
  const double gate = std::min(config.physical_gradient_tolerance, kGradientGate);
  here_ = evaluate(coordinates(x));
  if (!std::isfinite(here_.at.value)) return report(0, "the objective is not finite at the start");
  history_.clear();
  VectorXd mask;
  const double first = steepest();
  double earlier = here_.at.value;
  std::pair<double, double> record{INFINITY, INFINITY};  // the least objective and gradient so far
  for (Index iteration = 0, idle = 0, lost = 0; iteration < config.maxiter; ++iteration) {
    const double slope = steepest();
    if (slope <= std::min(config.gtol, gate))
      return report(iteration, "the gradient is below gtol");
    if (iteration > 0 && iteration % kCatchUpPeriod == 0) {
      const double gain = std::exchange(earlier, here_.at.value) - here_.at.value;
      if (here_.at.value - known > kFarBehind + gain)
        return report(iteration, "it stayed far behind another start");
    }
    const double least_gain = config.ftol * std::max(1.0, std::abs(here_.at.value));
    idle = here_.at.value < record.first - least_gain || slope < record.second ? 0 : idle + 1;
    if (idle > kPatience) return report(iteration, "rounding stopped the search");
    record = {std::min(record.first, here_.at.value), std::min(record.second, slope)};
    task_.advance(first > gate
                      ? std::min(0.99, std::log(first / record.second) / std::log(first / gate))
                      : 0);

    if (iteration % kCurvaturePeriod == 0) measure_curvature();
    if (const VectorXd now = movable(); mask.size() == 0 || now != mask) {
      history_.clear();
      mask = now;
    }
    const VectorXd d = direction(mask);
    if (slope <= gate && std::abs(here_.slope.dot(d)) <= 1e-3 * least_gain)
      return report(iteration, "less than ftol is left to gain");
    const Index evaluated = evaluations_;
    std::optional<Point> next = line_search(d);
    lost = evaluations_ - evaluated > kTrialsOfALostSearch ? lost + 1 : 0;
    if (lost > (slope <= gate ? 0 : kMostLostSearches))
      return report(iteration, "rounding stopped the search");
    if (!next) {
      if (history_.empty()) return report(iteration, "no step lowers the objective");
      history_.clear();
      continue;
    }
    history_.remember((next->z - here_.z).cwiseProduct(mask),
                      (next->slope - here_.slope).cwiseProduct(mask), here_.slope);
    here_ = std::move(*next);
  }
  return report(config.maxiter, "maxiter was reached");
}

Start Optimizer::report(Index iterations, std::string message) const {
  const bool finite = std::isfinite(here_.at.value);
  Start start{.parameters = to_vector(here_.x),
              .objective = here_.at.value,
              .negative_log_likelihood = here_.at.negative_log_likelihood,
              .physical_projected_gradient = finite ? steepest() : INFINITY,
              .iterations = iterations,
              .function_evaluations = evaluations_,
              .fallbacks = here_.at.fallbacks,
              .message = std::move(message)};
  for (Index i = layout_.first_noise(); i < free_.size(); ++i) {
    const auto [low, high] = bounds_[i - layout_.first_noise()];
    if (free_[i] > 0 && (near(here_.x[i], low) || near(here_.x[i], high)))
      start.at_bounds.push_back(i);
  }
  return start;
}

}  // namespace assay::msrm::bayesian
