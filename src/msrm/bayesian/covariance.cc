#include "msrm/bayesian/covariance.h"

#include "core/numbers.h"
#include "msrm/curve.h"

namespace assay::msrm::bayesian {
namespace {

// Beyond this many widths, plus λ times the width, the Matérn kink changes κ by under 1e-15.
constexpr double kGaussianReach = 7.5;
// With λ times the width above this, κ itself is under 1e-15 beyond as many widths.
constexpr double kTaillessReach = 8.5;
constexpr double kLargestExponent = 400;

enum Row { kLag, kGrowth, kDecay, kBelow, kBelowFirst, kAbove, kAboveFirst };

// exp(ν²/2 - νx) Φ(x - ν). Far out, the two factors would lose digits, which κ's terms then cancel
// to.
double tilted_cdf(double x, double nu) {
  const double depth = nu - x;
  if (depth < 9) return std::exp(nu * (nu / 2 - x)) * normal_cdf(-depth);
  double series = 1;
  const double inverse = 1 / (depth * depth);
  for (int k = depth < 25 ? 61 : 15; k > 0; k -= 2) series = 1 - k * inverse * series;
  return normal_density(x) / depth * series;
}

// The Matérn kernel smoothed by a unit-area Gaussian, and its first two derivatives.
std::array<double, 3> smoothed_matern(double gap, double sigma, double rate) {
  const double scaled = rate * gap;
  if (sigma == 0) {
    const double decay = std::exp(-std::abs(scaled));
    return {(1 + std::abs(scaled)) * decay, -rate * scaled * decay, 0};
  }
  const double nu = rate * sigma;
  const double a = tilted_cdf(gap / sigma, nu);
  const double b = tilted_cdf(-gap / sigma, nu);
  const double odd = scaled * (a - b) - nu * nu * (a + b) + 2 * nu * normal_density(gap / sigma);
  return {a + b + odd, -rate * (scaled * (a + b) - nu * nu * (a - b)), rate * rate * (odd - a - b)};
}

// As fractions of the support.
std::vector<double> panel_edges(Family family) {
  if (family == Family::gaussian)
    return {0, 2. / 12, 4. / 12, 5. / 12, 6. / 12, 7. / 12, 8. / 12, 10. / 12, 1};
  if (family == Family::bateman)
    return {0,        1. / 90,  2. / 90,  3. / 90,  4. / 90, 6. / 90,
            10. / 90, 20. / 90, 40. / 90, 60. / 90, 1};
  return {0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1};
}

Jet distance_to_edge(Side side, Interval reach, const Jet& lag) {
  return side == Side::after ? lag - reach[0] : reach[1] - lag;
}

double distance_past_edge(Side side, Interval reach, double distance) {
  return side == Side::after ? distance + reach[0] : distance - reach[1];
}

}  // namespace

Covariance::Covariance(std::vector<Kernel> kernels, double length_scale, const Rule& rule)
    : rate_(std::numbers::sqrt3 / length_scale), closed_(rule.points.empty()) {
  kernels.emplace_back();
  for (const Kernel& kernel : kernels)
    filters_.push_back(closed_ ? closed_form(kernel) : quadrature(kernel, rule));
}

// As in multimodalsrm, the whole Gaussian under the normaliser of the truncated one.
Covariance::Filter Covariance::closed_form(const Kernel& kernel) const {
  const Jet rate = Jet::variable(rate_, Jet::kRate);
  Filter filter;
  if (kernel.family == Family::gaussian) {
    const Curve curve(kernel);
    filter = {curve.parameter(0), curve.lag(),
              kRootTwoPi * curve.parameter(0) / curve.root_energy()};
  }
  const Jet nu = rate * filter.width;
  const bool has_tail = nu.value < kTaillessReach;
  const double half = (has_tail ? kGaussianReach + nu.value : kTaillessReach) * filter.width.value;
  filter.reach = {filter.lag.value - half, filter.lag.value + half};
  if (!has_tail) return filter;
  for (const Side side : {Side::after, Side::before}) {
    const Jet scaled = rate * distance_to_edge(side, filter.reach, filter.lag);
    const Jet mass = filter.area * exp(0.5 * nu * nu - scaled);
    filter.edges[static_cast<int>(side)] = {mass, mass * (scaled - nu * nu)};
  }
  return filter;
}

Covariance::Filter Covariance::quadrature(const Kernel& kernel, const Rule& rule) const {
  Filter filter{.width = 0, .lag = 0, .area = 0};
  if (kernel.family == Family::identity) {
    filter.weights = {1};
    filter.lags = {0};
  } else {
    const Curve curve(kernel);
    const std::vector<double> edges = panel_edges(kernel.family);
    const Jet length = curve.last() - curve.first();
    Jet energy;
    for (std::size_t panel = 0; panel + 1 < edges.size(); ++panel) {
      const double share = edges[panel + 1] - edges[panel];
      for (std::size_t i = 0; i < rule.points.size(); ++i) {
        const Jet x = curve.first() + (edges[panel] + share * rule.points[i]) * length;
        const Jet height = curve.raw(x);
        filter.lags.push_back(x + curve.lag());
        filter.weights.push_back(share * rule.weights[i] * length * height);
        energy += filter.weights.back() * height;
      }
    }
    for (Jet& weight : filter.weights) weight = weight / sqrt(energy);
  }
  filter.reach = {filter.lags.front().value, filter.lags.back().value};
  filter.center = (filter.reach[0] + filter.reach[1]) / 2;

  const Jet rate = Jet::variable(rate_, Jet::kRate);
  const Index count = std::ssize(filter.lags);
  auto& table = filter.table.setZero(Eigen::NoChange, count + 1);
  for (Index i = 0; i < count; ++i) {
    filter.area += filter.weights[i];
    for (const Side side : {Side::after, Side::before}) {
      const Jet scaled = rate * distance_to_edge(side, filter.reach, filter.lags[i]);
      const Jet mass = filter.weights[i] * exp(-scaled);
      filter.edges[static_cast<int>(side)][0] += mass;
      filter.edges[static_cast<int>(side)][1] += mass * scaled;
    }
    const double lag = filter.lags[i].value - filter.center;
    table.col(i).head<3>() << lag, std::exp(rate_ * lag), std::exp(-rate_ * lag);
    table.col(i + 1).segment<2>(kBelow) =
        table.col(i).segment<2>(kBelow) +
        filter.weights[i].value * table(kGrowth, i) * Eigen::Vector2d(1, lag);
  }
  for (Index i = count - 1; i >= 0; --i) {
    table.col(i).segment<2>(kAbove) =
        table.col(i + 1).segment<2>(kAbove) +
        filter.weights[i].value * table(kDecay, i) * Eigen::Vector2d(1, table(kLag, i));
  }
  return filter;
}

template <typename Visit>
void Covariance::sweep(Index m, Index q, double gap, const Visit& visit) const {
  const auto& own = filters_[m].table;
  const auto& other = filters_[q].table;
  const double centered = gap - filters_[m].center + filters_[q].center;
  // Where an exponent is capped, the sum that it multiplies is empty.
  const double ahead = std::exp(std::min(-rate_ * centered, kLargestExponent));
  const double behind = std::exp(std::min(rate_ * centered, kLargestExponent));
  for (Index a = 0, b = 0; a + 1 < own.cols(); ++a) {
    const double y = centered - own(kLag, a);
    while (b + 1 < other.cols() && y + other(kLag, b) < 0) ++b;
    const double up = ahead * own(kGrowth, a);
    const double down = behind * own(kDecay, a);
    const double up_first = up * (y * other(kAbove, b) + other(kAboveFirst, b));
    const double down_first = down * (y * other(kBelow, b) + other(kBelowFirst, b));
    visit(a, up * other(kAbove, b) + down * other(kBelow, b) + rate_ * (up_first - down_first),
          -rate_ * rate_ * (up_first + down_first));
  }
}

double Covariance::at(Index m, Index q, double gap) const {
  const Filter& a = filters_[m];
  const Filter& b = filters_[q];
  if (closed_) {
    return a.area.value * b.area.value *
           smoothed_matern(gap - a.lag.value + b.lag.value,
                           std::sqrt(square(a.width.value) + square(b.width.value)), rate_)[0];
  }
  double sum = 0;
  sweep(m, q, gap, [&](Index i, double value, double) { sum += a.weights[i].value * value; });
  return sum;
}

std::array<double, 2> Covariance::tail(Index m, Side side, double distance) const {
  const auto& [mass, first] = filters_[m].edges[static_cast<int>(side)];
  const double scaled = rate_ * distance_past_edge(side, filters_[m].reach, distance);
  const double decay = std::exp(-scaled);
  return {decay * mass.value, decay * (first.value + scaled * mass.value)};
}

Covariance::Slopes::Slopes(const Covariance& covariance)
    : covariance_(covariance), direct_(MatrixXd::Zero(Jet::kRate + 1, covariance.modalities())) {
  for (const Filter& filter : covariance.filters_)
    by_point_.emplace_back(MatrixXd::Zero(2, std::ssize(filter.lags)));
}

// κ depends on the rate only through its products with times, which gives that derivative.
void Covariance::Slopes::add(Index m, Index q, double gap, double weight) {
  const double rate = covariance_.rate_;
  const Filter& a = covariance_.filters_[m];
  const Filter& b = covariance_.filters_[q];
  if (covariance_.closed_) {
    const double shifted = gap - a.lag.value + b.lag.value;
    const double variance = square(a.width.value) + square(b.width.value);
    const auto [value, slope, bend] = smoothed_matern(shifted, std::sqrt(variance), rate);
    const double scale = weight * a.area.value * b.area.value;
    for (const auto& [index, sign] : {std::pair(m, -1.0), std::pair(q, 1.0)}) {
      const Filter& own = covariance_.filters_[index];
      direct_.col(index).array() +=
          scale * (value / own.area.value * own.area.slopes + sign * slope * own.lag.slopes +
                   bend * own.width.value * own.width.slopes);
    }
    direct_(Jet::kRate, m) += scale * (shifted * slope + variance * bend) / rate;
    return;
  }
  double by_gap = 0;
  covariance_.sweep(m, q, gap, [&](Index i, double value, double slope) {
    by_point_[m].col(i).head<2>() += weight * Eigen::Vector2d(value, -a.weights[i].value * slope);
    by_gap += a.weights[i].value * slope;
  });
  covariance_.sweep(q, m, -gap, [&](Index i, double value, double slope) {
    by_point_[q].col(i).head<2>() += weight * Eigen::Vector2d(value, -b.weights[i].value * slope);
  });
  direct_(Jet::kRate, m) += weight * gap * by_gap / rate;
}

void Covariance::Slopes::add_tail(Index m, Side side, double distance,
                                  std::array<double, 2> weights) {
  const Filter& filter = covariance_.filters_[m];
  const auto& [mass, first] = filter.edges[static_cast<int>(side)];
  const Jet scaled = distance_past_edge(side, filter.reach, distance) *
                     Jet::variable(covariance_.rate_, Jet::kRate);
  direct_.col(m).array() +=
      (exp(-scaled) * (weights[0] * mass + weights[1] * (first + scaled * mass))).slopes;
}

MatrixXd Covariance::Slopes::total() const {
  MatrixXd sum = direct_;
  for (Index m = 0; m < sum.cols(); ++m) {
    const Filter& filter = covariance_.filters_[m];
    for (Index i = 0; i < by_point_[m].cols(); ++i) {
      sum.col(m).array() += by_point_[m](0, i) * filter.weights[i].slopes +
                            by_point_[m](1, i) * filter.lags[i].slopes;
      sum(Jet::kRate, m) += by_point_[m](1, i) * filter.lags[i].value / covariance_.rate_;
    }
  }
  return sum;
}

}  // namespace assay::msrm::bayesian
