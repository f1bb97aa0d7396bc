#include "msrm/wolfe_step.h"

#include <algorithm>
#include <cmath>

namespace assay::msrm {
namespace {

using WolfeSample = WolfeStep::Sample;

constexpr double kEnoughDescent = 1e-3;
constexpr double kEnoughFlattening = 0.9;
constexpr double kNarrowBracket = 0.1;
constexpr double kLeastGrowth = 1.1;
constexpr double kMostGrowth = 4;
constexpr double kEnoughShrinking = 0.66;

// The cubic through two samples.
struct Cubic {
  Cubic(const WolfeSample& from, const WolfeSample& to) {
    const double bend = 3 * (from.value - to.value) / (to.step - from.step) + from.slope + to.slope;
    const double size = std::max({std::abs(bend), std::abs(from.slope), std::abs(to.slope)});
    const double square = (bend / size) * (bend / size) - (from.slope / size) * (to.slope / size);
    const double root = std::copysign(size * std::sqrt(std::max(square, 0.0)), to.step - from.step);
    const double share = (root - from.slope + bend) / (root - from.slope + root + to.slope);
    lowest = from.step + share * (to.step - from.step);
    turns_behind = share < 0 && root != 0;
  }

  double lowest;
  bool turns_behind;
};

double where_slope_vanishes(const WolfeSample& from, const WolfeSample& to) {
  return from.step + from.slope / (from.slope - to.slope) * (to.step - from.step);
}

bool slopes_oppose(const WolfeSample& a, const WolfeSample& b) {
  return a.slope * std::copysign(1.0, b.slope) < 0;
}

}  // namespace

WolfeStep::WolfeStep(Sample origin, double first, double longest)
    : origin_(origin),
      best_(origin),
      other_(origin),
      step_(first),
      longest_(longest),
      most_(first + kMostGrowth * first),
      width_(longest),
      earlier_width_(2 * longest) {}

// The paper's four cases.
double WolfeStep::interpolate(const Sample& best, const Sample& other, const Sample& trial) {
  const auto reach = [&](double step) { return std::abs(step - trial.step); };
  const double farthest = trial.step > best.step ? most_ : least_;
  if (trial.value > best.value) {
    bracketed_ = true;
    const double span = trial.step - best.step;
    const double cubic = Cubic(best, trial).lowest;
    const double quadratic =
        best.step + best.slope / ((best.value - trial.value) / span + best.slope) / 2 * span;
    return std::abs(cubic - best.step) < std::abs(quadratic - best.step)
               ? cubic
               : cubic + (quadratic - cubic) / 2;
  }
  const Cubic cubic(trial, best);
  const double secant = where_slope_vanishes(trial, best);
  if (slopes_oppose(trial, best)) {
    bracketed_ = true;
    return reach(cubic.lowest) > reach(secant) ? cubic.lowest : secant;
  }
  if (!(std::abs(trial.slope) < std::abs(best.slope)))
    return bracketed_ ? Cubic(trial, other).lowest : farthest;
  const double onward = cubic.turns_behind ? cubic.lowest : farthest;
  if (!bracketed_)
    return std::max(least_, std::min(most_, reach(onward) > reach(secant) ? onward : secant));
  const double nearer = reach(onward) < reach(secant) ? onward : secant;
  const double limit = trial.step + kEnoughShrinking * (other.step - trial.step);
  return trial.step > best.step ? std::min(limit, nearer) : std::max(limit, nearer);
}

bool WolfeStep::accepts(double value, double slope) {
  const double descent = kEnoughDescent * origin_.slope;
  const bool descends = value <= origin_.value + step_ * descent;
  const auto is_spent = [&] {
    return bracketed_ &&
           (step_ <= least_ || step_ >= most_ || most_ - least_ <= kNarrowBracket * most_);
  };
  has_turned_ |= descends && slope >= 0;
  if (is_spent() || (step_ == longest_ && descends && slope <= descent) ||
      (step_ == 0 && (!descends || slope >= descent)) ||
      (descends && std::abs(slope) <= -kEnoughFlattening * origin_.slope)) {
    return true;
  }

  // At first, what it lowers is the height above the line of enough descent.
  const double tilt = !has_turned_ && value <= best_.value && !descends ? descent : 0;
  const auto tilted = [&](const Sample& sample) {
    return Sample{sample.step, sample.value - sample.step * tilt, sample.slope - tilt};
  };
  const Sample trial{step_, value, slope};
  step_ = interpolate(tilted(best_), tilted(other_), tilted(trial));
  if (tilted(trial).value > tilted(best_).value) {
    other_ = trial;
  } else {
    if (slopes_oppose(tilted(trial), tilted(best_))) other_ = best_;
    best_ = trial;
  }

  if (bracketed_) {
    const double width = std::abs(other_.step - best_.step);
    if (!std::isfinite(step_) || width >= kEnoughShrinking * earlier_width_)
      step_ = best_.step + (other_.step - best_.step) / 2;
    earlier_width_ = width_;
    width_ = width;
    least_ = std::min(best_.step, other_.step);
    most_ = std::max(best_.step, other_.step);
  } else {
    least_ = step_ + kLeastGrowth * (step_ - best_.step);
    most_ = step_ + kMostGrowth * (step_ - best_.step);
  }
  step_ = std::min(std::max(step_, 0.0), longest_);
  if (is_spent()) step_ = best_.step;
  return false;
}

}  // namespace assay::msrm
