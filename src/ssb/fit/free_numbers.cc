#include "ssb/fit/free_numbers.h"

#include <cmath>

namespace assay::ssb {

FreeNumbers::FreeNumbers(const Constraints& constraints, const Model& start, const Scope& scope)
    : held_(constraints.given()) {
  held_.transposed = start.transposed;
  held_.rim = start.rim;
  const Values values = values_of(start);
  std::vector<double> numbers;
  for (const Parameter& row : parameters()) {
    const Hold hold = constraints.hold(row, scope);
    if (hold.freedom == Hold::Freedom::none) continue;
    entries_.push_back({&row, hold});
    const Vector2 pair = pair_of(row, values);
    if (hold.freedom == Hold::Freedom::magnitude) {
      numbers.push_back(pair.dot(hold.direction));
    } else if (hold.freedom == Hold::Freedom::azimuth) {
      numbers.push_back(std::atan2(pair[1] / hold.magnitude, pair[0] / hold.magnitude));
    } else {
      numbers.insert(numbers.end(), {pair[0], pair[1]});
    }
  }
  origin_ = Eigen::Map<Eigen::VectorXd>(numbers.data(), std::ssize(numbers));
}

std::vector<Group> FreeNumbers::groups() const {
  std::vector<Group> all;
  for (const auto& [row, hold] : entries_) {
    // An azimuth whose magnitude was given is always fitted.
    const Group group = hold.freedom == Hold::Freedom::azimuth ? Group::first : row->group;
    all.insert(all.end(), hold.freedom == Hold::Freedom::all ? 2 : 1, group);
  }
  return all;
}

FreeNumbers::Point FreeNumbers::at(const Eigen::VectorXd& numbers) const {
  Values values = values_of(held_);
  Point point{{}, Eigen::MatrixXd::Zero(kParameters, count())};
  Index next = 0;
  for (const auto& [row, hold] : entries_) {
    const double number = numbers[next];
    Vector2 pair = number * hold.direction;
    Vector2 slope = hold.direction;
    if (hold.freedom == Hold::Freedom::azimuth) {
      pair = hold.magnitude * Vector2(std::cos(number), std::sin(number));
      slope = {-pair[1], pair[0]};
    } else if (hold.freedom == Hold::Freedom::all) {
      pair = {number, numbers[next + 1]};
      slope = {1, 0};
      point.jacobian(row->index + 1, next + 1) = 1;
    }
    for (int i = 0; i < row->size(); ++i) {
      values[row->index + i] = pair[i];
      point.jacobian(row->index + i, next) = slope[i];
    }
    next += hold.freedom == Hold::Freedom::all ? 2 : 1;
  }
  point.model = with_values(held_, values);
  return point;
}

Eigen::MatrixXd FreeNumbers::reduce(const Eigen::MatrixXd& hessian) const {
  const Eigen::MatrixXd jacobian = at(origin_).jacobian;
  return jacobian.transpose() * Eigen::MatrixXd(hessian * jacobian);
}

}  // namespace assay::ssb
