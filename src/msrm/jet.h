#pragma once

#include <Eigen/Core>

#include <cmath>

namespace assay::msrm {

// A number with its derivatives by a kernel's parameters, and last by the Matérn rate.
struct Jet {
  static constexpr int kRate = 6;
  using Slopes = Eigen::Array<double, kRate + 1, 1>;

  Jet(double constant = 0) : value(constant), slopes(Slopes::Zero()) {}
  Jet(double number, Slopes derivatives) : value(number), slopes(std::move(derivatives)) {}

  static Jet variable(double value, Eigen::Index slot) {
    Jet jet(value);
    jet.slopes[slot] = 1;
    return jet;
  }

  // A function of this, given its value and derivative here.
  [[nodiscard]] Jet through(double result, double derivative) const {
    return {result, derivative * slopes};
  }

  double value;
  Slopes slopes;
};

inline Jet operator-(const Jet& a) { return {-a.value, -a.slopes}; }
inline Jet operator+(const Jet& a, const Jet& b) {
  return {a.value + b.value, a.slopes + b.slopes};
}
inline Jet operator-(const Jet& a, const Jet& b) {
  return {a.value - b.value, a.slopes - b.slopes};
}
inline Jet operator*(double a, const Jet& b) { return {a * b.value, a * b.slopes}; }
inline Jet operator*(const Jet& a, const Jet& b) {
  return {a.value * b.value, b.value * a.slopes + a.value * b.slopes};
}
inline Jet operator/(const Jet& a, const Jet& b) {
  const double ratio = a.value / b.value;
  return {ratio, (a.slopes - ratio * b.slopes) * (1 / b.value)};
}
inline Jet& operator+=(Jet& a, const Jet& b) { return a = a + b; }

inline Jet exp(const Jet& x) {
  const double result = std::exp(x.value);
  return x.through(result, result);
}
inline Jet log(const Jet& x) { return x.through(std::log(x.value), 1 / x.value); }
inline Jet sqrt(const Jet& x) {
  const double result = std::sqrt(x.value);
  return x.through(result, 0.5 / result);
}
inline Jet larger(const Jet& a, const Jet& b) { return a.value < b.value ? b : a; }
inline Jet smaller(const Jet& a, const Jet& b) { return a.value < b.value ? a : b; }

}  // namespace assay::msrm
