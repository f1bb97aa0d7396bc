#include "msrm/curve.h"

#include <algorithm>

#include "core/numbers.h"
#include "msrm/special.h"

namespace assay::msrm {
namespace {

Jet log_gamma(const Jet& x) { return x.through(msrm::log_gamma(x.value), digamma(x.value)); }

// (1 - exp(-y)) / y, for y >= 0.
Jet saturation(const Jet& y) {
  const double v = y.value;
  const double result = v == 0 ? 1 : -std::expm1(-v) / v;
  const double series = -1. / 2 + v * (1. / 3 + v * (-1. / 8 + v * (1. / 30 - v / 144)));
  return y.through(result, v < 0.01 ? series : (std::exp(-v) - result) / v);
}

double interpolate(const Kernel& kernel, double x) {
  const Index i =
      std::upper_bound(kernel.lags.begin() + 1, kernel.lags.end() - 1, x) - kernel.lags.begin();
  return std::lerp(kernel.values[i - 1], kernel.values[i],
                   (x - kernel.lags[i - 1]) / (kernel.lags[i] - kernel.lags[i - 1]));
}

}  // namespace

Curve::Curve(const Kernel& kernel) : kernel_(kernel) {
  for (const double value : kernel.parameters)
    parameters_.push_back(Jet::variable(value, std::ssize(parameters_)));
  switch (kernel.family) {
    case Family::identity:
      break;
    case Family::gaussian:
      last_ = kGaussianWidths * parameters_[0];
      first_ = -last_;
      break;
    case Family::double_gamma:
      add_gamma(2, -parameters_[4]);
      [[fallthrough]];
    case Family::gamma:
      add_gamma(0, 1);
      break;
    case Family::bateman:
      last_ = kBatemanSeconds;
      break;
    case Family::sampled:
      first_ = kernel.lags.front();
      last_ = kernel.lags.back();
  }
}

void Curve::add_gamma(Index first_parameter, const Jet& weight) {
  const Jet& shape = parameters_[first_parameter];
  const Jet& scale = parameters_[first_parameter + 1];
  gammas_.push_back({shape, 1 / scale, weight, -log_gamma(shape) - shape * log(scale)});
  // Almost nothing depends on where the tail is cut, so a difference quotient is ample.
  const double step = 1e-4 * shape.value;
  const double slope = (gamma_tail(shape.value + step) - gamma_tail(shape.value - step)) / 2 / step;
  last_ = larger(last_, scale * shape.through(gamma_tail(shape.value), slope));
}

Jet Curve::raw(const Jet& x) const {
  if (kernel_.family == Family::sampled) return interpolate(kernel_, x.value);
  if (kernel_.family == Family::gaussian) return exp(-0.5 * square(x / parameters_[0]));
  if (kernel_.family == Family::bateman) {
    const Jet rise = smaller(parameters_[0], parameters_[1]);
    const Jet decay = larger(parameters_[0], parameters_[1]);
    return x * exp(-x / decay) / (rise * decay) * saturation(x / rise - x / decay);
  }
  Jet sum;
  if (x.value <= 0) {
    for (const GammaTerm& term : gammas_) {
      if (term.shape.value == 1) sum += term.weight * term.rate;
    }
    return sum;
  }
  const Jet log_x = log(x);
  for (const GammaTerm& term : gammas_)
    sum += term.weight * exp((term.shape - 1) * log_x - x * term.rate + term.log_normaliser);
  return sum;
}

Jet Curve::root_energy() const {
  if (kernel_.family == Family::gaussian)
    return sqrt(std::sqrt(kPi) * std::erf(kGaussianWidths) * parameters_[0]);
  if (kernel_.family == Family::bateman) {
    const Jet& rise = parameters_[0];
    const Jet& decay = parameters_[1];
    const Jet input = exp(-last_ / rise);
    const Jet output = raw(last_);
    return sqrt((1 - input * input - 2 * decay * input * output) / (2 * (rise + decay)) -
                0.5 * decay * output * output);
  }
  Jet energy;
  // The tails that are cut off hold 1e-16 of this.
  for (const GammaTerm& a : gammas_) {
    for (const GammaTerm& b : gammas_) {
      const Jet shape = a.shape + b.shape - 1;
      energy += a.weight * b.weight *
                exp(log_gamma(shape) - shape * log(a.rate + b.rate) + a.log_normaliser +
                    b.log_normaliser);
    }
  }
  for (std::size_t i = 1; i < kernel_.lags.size(); ++i) {
    const double a = kernel_.values[i - 1];
    const double b = kernel_.values[i];
    energy += (kernel_.lags[i] - kernel_.lags[i - 1]) * (a * a + a * b + b * b) / 3;
  }
  return sqrt(energy);
}

}  // namespace assay::msrm
