#include "msrm/regularized/convolution.h"

#include <algorithm>
#include <unordered_map>

#include "core/numbers.h"
#include "core/reject.h"
#include "msrm/curve.h"
#include "msrm/special.h"

namespace assay::msrm::regularized {
namespace {

// Clocks such as 1.2 n differ from one row to the next by their rounding alone.
constexpr double kPhasesInCell = 0x1p36;
constexpr double kMostTaps = 1e6;

struct Moments {
  Jet mass;
  Jet first;  // about x = 0
};

// Integrates a kernel over part of a cell, by the rules that multimodalsrm uses.
class Integrator {
 public:
  Integrator(const Kernel& kernel, double step) : curve(kernel), family_(kernel.family) {
    const std::vector<double>& p = kernel.parameters;
    if (family_ == Family::bateman) {
      parts_ = count_of(step / (2 * std::min(p[0], p[1])));
    } else if (family_ == Family::sampled) {
      breaks_.assign(kernel.lags.begin(), kernel.lags.end());
    } else if (family_ != Family::gaussian) {
      const double scale = family_ == Family::gamma ? p[1] : std::min(p[1], p[3]);
      const double count = count_of(curve.last().value / (scale / 2));
      for (Index i = 1; i < static_cast<Index>(count); ++i)
        breaks_.push_back(static_cast<double>(i) / count * curve.last());
    }
  }

  [[nodiscard]] Moments between(const Jet& low, const Jet& high) const {
    if (family_ == Family::gaussian) return gaussian(low, high);
    static const Rule kCoarse = gauss_legendre(3);
    static const Rule kFine = gauss_legendre(8);
    Moments sum;
    if (family_ == Family::bateman) {
      const Jet length = (high - low) / parts_;
      for (Index i = 0; i < static_cast<Index>(parts_); ++i)
        add(kFine, low + static_cast<double>(i) * length, length, sum);
      return sum;
    }
    Jet start = low;
    auto next = std::ranges::upper_bound(breaks_, low.value, {}, &Jet::value);
    for (; next != breaks_.end() && next->value < high.value; start = *next++)
      add(kCoarse, start, *next - start, sum);
    add(kCoarse, start, high - start, sum);
    return sum;
  }

  Curve curve;

 private:
  static double count_of(double pieces) {
    if (pieces > kMostTaps) reject("A response has time constants too unlike to integrate.");
    return std::max(1.0, std::ceil(pieces));
  }

  void add(const Rule& rule, const Jet& start, const Jet& length, Moments& sum) const {
    for (std::size_t i = 0; i < rule.points.size(); ++i) {
      const Jet x = start + rule.points[i] * length;
      const Jet mass = rule.weights[i] * length * curve.raw(x);
      sum.mass += mass;
      sum.first += mass * x;
    }
  }

  [[nodiscard]] Moments gaussian(const Jet& low, const Jet& high) const {
    const Jet& width = curve.parameter(0);
    const Jet a = low / width;
    const Jet b = high / width;
    const Jet at_a = exp(-0.5 * a * a);
    const Jet at_b = exp(-0.5 * b * b);
    const Jet area(kRootTwoPi * normal_mass(a.value, b.value),
                   at_b.value * b.slopes - at_a.value * a.slopes);
    return {width * area, width * width * (at_a - at_b)};
  }

  Family family_;
  double parts_ = 1;
  std::vector<Jet> breaks_;
};

}  // namespace

Placement::Placement(const Grid& grid, std::span<const double> times, VectorXd row_gains)
    : nodes(grid.count), step(grid.step), gains(std::move(row_gains)) {
  std::unordered_map<Index, Index> known;
  for (const double time : times) {
    const double place = (time - grid.start) / step;
    const double cell = std::floor(place);
    const auto [entry, added] =
        known.try_emplace(std::llround((place - cell) * kPhasesInCell), phases.size());
    if (added) phases.push_back(place - cell);
    cells.push_back(static_cast<Index>(cell));
    phase_of.push_back(entry->second);
  }
}

Convolution::Convolution(const Placement& placement, const Kernel& kernel)
    : placement_(&placement), first_offset_(0), taps_(2, placement.phases.size()) {
  const std::vector<double>& phases = placement.phases;
  if (kernel.family == Family::identity) {
    taps_.row(1) = view(phases);
    taps_.row(0) = 1 - taps_.row(1).array();
    return;
  }
  const double step = placement.step;
  const Integrator integrator(kernel, step);
  const Curve& curve = integrator.curve;
  const double earliest = std::floor(-(kernel.lag() + curve.last().value) / step);
  const double latest = std::floor(1 - (kernel.lag() + curve.first().value) / step) + 1;
  if (std::max(-earliest, latest) > kMostTaps)
    reject("A response reaches over more than {:.0f} steps of latent_dt.", kMostTaps);
  first_offset_ = static_cast<Index>(earliest);
  taps_.setZero(static_cast<Index>(latest - earliest) + 1, taps_.cols());
  tap_slopes_.assign(taps_.size(), Jet::Slopes::Zero());
  const Jet gain = 1 / curve.root_energy();
  for (Index phase = 0; phase < taps_.cols(); ++phase) {
    const auto add = [&](Index tap, const Jet& weight) {
      taps_(tap, phase) += weight.value;
      tap_slopes_[phase * width() + tap] += weight.slopes;
    };
    for (Index tap = 0; tap + 1 < width(); ++tap) {
      const Jet next_node =
          (phases[phase] - static_cast<double>(first_offset_ + tap + 1)) * step - curve.lag();
      const Jet low = larger(next_node, curve.first());
      const Jet high = smaller(next_node + step, curve.last());
      if (high.value <= low.value) continue;
      const auto [mass, first] = integrator.between(low, high);
      const Jet own = (first - next_node * mass) / step;
      add(tap, gain * own);
      add(tap + 1, gain * (mass - own));
    }
  }
}

// A scored row's response lies on the grid, so the taps that fall off it are rounding.
Convolution::Row Convolution::row(Index n) const {
  const Index start = placement_->cells[n] + first_offset_;
  const Index first = std::clamp<Index>(start, 0, placement_->nodes);
  const Index count = std::clamp<Index>(start + width(), first, placement_->nodes) - first;
  const Index skipped = count > 0 ? first - start : 0;
  return {first, {&taps_(skipped, placement_->phase_of[n]), count}, placement_->gains[n]};
}

MatrixXd Convolution::apply(const MatrixXd& path) const {
  MatrixXd result(path.rows(), rows());
  for (Index n = 0; n < rows(); ++n) {
    const auto [first, taps, gain] = row(n);
    if (taps.size() == 2) {
      result.col(n) = gain * (taps[0] * path.col(first) + taps[1] * path.col(first + 1));
      continue;
    }
    for (Index k = 0; k < path.rows(); ++k)
      result(k, n) = gain * path.row(k).segment(first, taps.size()).dot(taps);
  }
  return result;
}

void Convolution::add_transposed(const MatrixXd& rows, Eigen::Ref<MatrixXd> path) const {
  for (Index n = 0; n < rows.cols(); ++n) {
    const auto [first, taps, gain] = row(n);
    if (taps.size() < path.rows()) {
      for (Index tap = 0; tap < taps.size(); ++tap)
        path.col(first + tap) += gain * taps[tap] * rows.col(n);
      continue;
    }
    for (Index k = 0; k < path.rows(); ++k)
      path.row(k).segment(first, taps.size()) += gain * rows(k, n) * taps.transpose();
  }
}

Jet::Slopes Convolution::slopes(const MatrixXd& path, const MatrixXd& weights) const {
  VectorXd by_tap = VectorXd::Zero(taps_.size());
  for (Index n = 0; n < rows(); ++n) {
    const auto [first, taps, gain] = row(n);
    for (Index k = 0; k < path.rows(); ++k) {
      by_tap.segment(taps.data() - taps_.data(), taps.size()) +=
          gain * weights(k, n) * path.row(k).segment(first, taps.size()).transpose();
    }
  }
  Jet::Slopes sum = Jet::Slopes::Zero();
  for (Index i = 0; i < std::ssize(tap_slopes_); ++i) sum += by_tap[i] * tap_slopes_[i];
  return sum;
}

}  // namespace assay::msrm::regularized
