#include "core/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace assay::lbfgs {

void History::remember(Eigen::VectorXd step, Eigen::VectorXd change, const Eigen::VectorXd& slope) {
  const double overlap = step.dot(change);
  if (!(overlap > -1e-3 * slope.dot(step))) return;
  pairs_.push_back({std::move(step), std::move(change), overlap});
  if (pairs_.size() > capacity_) pairs_.pop_front();
}

double History::scale() const {
  return empty() ? 1 : pairs_.back().overlap / pairs_.back().change.squaredNorm();
}

Eigen::VectorXd History::solve(Eigen::VectorXd vector, const Guess& first_guess) const {
  std::vector<double> shares(pairs_.size());
  for (std::size_t i = pairs_.size(); i-- > 0;) {
    shares[i] = pairs_[i].step.dot(vector) / pairs_[i].overlap;
    vector -= shares[i] * pairs_[i].change;
  }
  vector = first_guess(vector);
  for (std::size_t i = 0; i < pairs_.size(); ++i)
    vector += (shares[i] - pairs_[i].change.dot(vector) / pairs_[i].overlap) * pairs_[i].step;
  return vector;
}

void search_line(const Line& line, const std::function<Trial(double)>& try_step,
                 const std::function<void()>& keep) {
  constexpr int kMostTrials = 30;
  std::optional<double> best;
  bool shortened = false;
  double length = std::min(1.0, line.longest);
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const auto [value, before, after] = try_step(length);
    const double rise = value - line.start;
    const bool good = before < 0 && (rise < std::min(1e-4 * before, -line.rounding) ||
                                     (rise <= line.rounding && after < -0.8 * before));
    if (best && !(good && value <= *best + line.rounding)) return;
    if (good) {
      best = value;
      keep();
      if (shortened || after > 0.9 * before || length == line.longest) return;
      length = std::min(4 * length, line.longest);
    } else {
      if (std::abs(before) < line.least_gain) return;
      shortened = true;
      length *= before < 0 && after > 0 ? std::clamp(before / (before - after), 0.1, 0.5) : 0.3;
    }
  }
}

}  // namespace assay::lbfgs
