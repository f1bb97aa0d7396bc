#include "msrm/bounded_search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>

#include "msrm/algebra.h"
#include "msrm/wolfe_step.h"

namespace assay::msrm {
namespace {

constexpr double kRounding = std::numeric_limits<double>::epsilon();
constexpr double kLongestStride = 1e10;
constexpr int kMostTrialsOnALine = 20;

struct Iterate {
  VectorXd point;
  double value;
  VectorXd gradient;
};

// BFGS's estimate of the Hessian from the last few steps: a scale, plus two terms of rank one each.
class LimitedHessian {
 public:
  explicit LimitedHessian(std::size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  [[nodiscard]] double scale() const { return scale_; }

  void remember(VectorXd step, VectorXd change) {
    scale_ = change.squaredNorm() / change.dot(step);
    if (pairs_.size() == capacity_) pairs_.pop_front();
    pairs_.emplace_back(std::move(step), std::move(change));
    terms_.clear();
    for (const auto& [s, y] : pairs_) {
      VectorXd image = times(s);
      const double weight = -1 / image.dot(s);
      terms_.push_back({y, 1 / y.dot(s)});
      terms_.push_back({std::move(image), weight});
    }
  }

  [[nodiscard]] VectorXd times(const VectorXd& vector) const {
    VectorXd image = scale_ * vector;
    for (const auto& [axis, weight] : terms_) image += weight * axis.dot(vector) * axis;
    return image;
  }

  // Solves within the coordinates where `free` is 1, by Sherman and Morrison for each term. Each
  // partial sum is positive definite, because a pair's positive term comes first.
  [[nodiscard]] VectorXd solve(const VectorXd& vector, const VectorXd& free) const {
    std::vector<Term> inverse;
    const auto apply = [&](const VectorXd& given) {
      VectorXd image = given.cwiseProduct(free) / scale_;
      for (const auto& [axis, weight] : inverse) image += weight * axis.dot(given) * axis;
      return image;
    };
    for (const auto& [axis, weight] : terms_) {
      const VectorXd image = apply(axis);
      inverse.push_back({image, -weight / (1 + weight * axis.dot(image))});
    }
    return apply(vector);
  }

 private:
  struct Term {
    VectorXd axis;
    double weight;
  };

  std::size_t capacity_;
  double scale_ = 1;
  std::deque<std::pair<VectorXd, VectorXd>> pairs_;
  std::vector<Term> terms_;
};

class Box {
 public:
  explicit Box(const BoundedSearch& search) : lower_(search.lower), upper_(search.upper) {}

  [[nodiscard]] VectorXd nearest(const VectorXd& point) const {
    return point.cwiseMax(lower_).cwiseMin(upper_);
  }

  // For each coordinate, the multiple of `direction` that takes it to a bound.
  [[nodiscard]] VectorXd room(const VectorXd& point, const VectorXd& direction) const {
    VectorXd room(point.size());
    for (Index i = 0; i < point.size(); ++i) {
      room[i] = direction[i] == 0 ? INFINITY
                                  : std::max(0.0, (ahead(i, direction) - point[i]) / direction[i]);
    }
    return room;
  }

  // Where the quadratic model suggests going.
  [[nodiscard]] VectorXd target(const Iterate& at, const LimitedHessian& hessian) const {
    const auto [corner, free] = cauchy_point(at, hessian);
    if (hessian.empty()) return corner;
    const VectorXd step = -hessian.solve(at.gradient + hessian.times(corner - at.point), free);
    VectorXd projected = nearest(corner + step);
    if (!((projected - at.point).dot(at.gradient) > 0)) return projected;
    return nearest(corner + std::min(1.0, room(corner, step).minCoeff()) * step);
  }

 private:
  [[nodiscard]] double ahead(Index i, const VectorXd& direction) const {
    return direction[i] > 0 ? upper_[i] : lower_[i];
  }

  // The model's first minimum down the gradient as the bounds bend it, and what is free there.
  [[nodiscard]] std::pair<VectorXd, VectorXd> cauchy_point(const Iterate& at,
                                                           const LimitedHessian& hessian) const {
    VectorXd point = at.point;
    VectorXd direction = -at.gradient;
    VectorXd free = VectorXd::Ones(point.size());
    VectorXd arrivals = room(point, direction);
    for (Index i = 0; i < point.size(); ++i) {
      if (direction[i] == 0 && (point[i] == lower_[i] || point[i] == upper_[i])) arrivals[i] = 0;
    }
    std::vector<Index> order(point.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index i) { return arrivals[i]; });
    for (double time = 0; const Index i : order) {
      if (const double stretch = arrivals[i] - time; stretch > 0) {
        if (direction.isZero(0)) break;
        const VectorXd bent = hessian.times(direction);
        const double slope = at.gradient.dot(direction) + bent.dot(point - at.point);
        const double best = std::max(0.0, -slope / bent.dot(direction));
        point += std::min(best, stretch) * direction;
        if (best < stretch) break;
        time = arrivals[i];
      }
      if (direction[i] != 0) point[i] = ahead(i, direction);
      direction[i] = free[i] = 0;
    }
    return {point, free};
  }

  const VectorXd& lower_;
  const VectorXd& upper_;
};

}  // namespace

BoundedSearch::Result BoundedSearch::minimize(const Objective& objective,
                                              const VectorXd& start) const {
  const Box box(*this);
  const bool is_bounded = lower.array().isFinite().any() || upper.array().isFinite().any();
  const bool is_boxed = lower.allFinite() && upper.allFinite();
  Index evaluations = 0;
  const auto evaluate = [&](const VectorXd& point) {
    Iterate at{point, 0, VectorXd::Zero(point.size())};
    at.value = objective(point, at.gradient);
    ++evaluations;
    return at;
  };
  const auto search_line = [&](const Iterate& from, const VectorXd& target,
                               bool is_first) -> std::optional<Iterate> {
    const VectorXd direction = target - from.point;
    const double slope = from.gradient.dot(direction);
    if (!(slope < 0)) return std::nullopt;
    const double longest =
        is_bounded && is_first
            ? 1
            : std::min(kLongestStride, box.room(from.point, direction).minCoeff());
    const double first = is_first && !is_boxed ? 1 / direction.norm() : 1;
    WolfeStep line({0, from.value, slope}, std::min(first, longest), longest);
    for (int trial = 0; trial < kMostTrialsOnALine && evaluations < most_evaluations; ++trial) {
      Iterate at =
          evaluate(line.step() == 1 ? target : box.nearest(from.point + line.step() * direction));
      if (std::isnan(at.value) || !at.gradient.allFinite()) break;
      if (line.accepts(at.value, at.gradient.dot(direction))) return at;
    }
    return std::nullopt;
  };

  Iterate at = evaluate(box.nearest(start));
  const auto end = [&](Ending ending) { return Result{at.point, at.value, ending}; };
  if (!at.gradient.allFinite()) return end(Ending::stuck);
  LimitedHessian hessian(history);
  for (Index steps = 0; steps < most_steps;) {
    const VectorXd pull = at.gradient.cwiseMin(at.point - lower).cwiseMax(at.point - upper);
    if (pull.lpNorm<Eigen::Infinity>() <= projected_gradient) return end(Ending::converged);
    std::optional<Iterate> next = search_line(at, box.target(at, hessian), steps == 0);
    if (!next) {
      if (evaluations >= most_evaluations) break;
      if (hessian.empty()) return end(Ending::stuck);
      hessian = LimitedHessian(history);
      continue;
    }
    const Iterate before = std::exchange(at, std::move(*next));
    const double size = std::max({std::abs(before.value), std::abs(at.value), 1.0});
    if (++steps < most_steps && before.value - at.value <= relative_gain * size)
      return end(Ending::converged);
    const VectorXd step = at.point - before.point;
    const VectorXd change = at.gradient - before.gradient;
    if (change.dot(step) > -kRounding * before.gradient.dot(step)) hessian.remember(step, change);
  }
  return end(Ending::cut_short);
}

}  // namespace assay::msrm
