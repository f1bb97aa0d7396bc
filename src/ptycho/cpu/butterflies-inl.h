// Compiled once for each Highway target.
#if defined(ASSAY_PTYCHO_CPU_BUTTERFLIES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PTYCHO_CPU_BUTTERFLIES_INL_H_
#undef ASSAY_PTYCHO_CPU_BUTTERFLIES_INL_H_
#else
#define ASSAY_PTYCHO_CPU_BUTTERFLIES_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>

#include "core/numbers.h"

// Short forward transforms of vectors that stay in registers. Exchanging the real and imaginary
// parts before and after one makes it the inverse.
HWY_BEFORE_NAMESPACE();
namespace assay::ptycho::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, 16>;
using V = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr Index kLanes = hn::MaxLanes(kTag);

// A vector of complex numbers.
struct Z {
  V re;
  V im;
};

HWY_INLINE V all(double value) { return hn::Set(kTag, static_cast<float>(value)); }
HWY_INLINE Z add(Z a, Z b) { return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)}; }
HWY_INLINE Z subtract(Z a, Z b) { return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)}; }
HWY_INLINE Z scaled(Z a, V by) { return {hn::Mul(a.re, by), hn::Mul(a.im, by)}; }
HWY_INLINE Z add_scaled(Z a, Z b, V by) {
  return {hn::MulAdd(b.re, by, a.re), hn::MulAdd(b.im, by, a.im)};
}
HWY_INLINE Z times(Z a, Z b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
// With the conjugate of `b`.
HWY_INLINE Z times_conjugate(Z a, Z b) {
  return {hn::MulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::NegMulAdd(a.re, b.im, hn::Mul(a.im, b.re))};
}
HWY_INLINE V norm(Z a) { return hn::MulAdd(a.re, a.re, hn::Mul(a.im, a.im)); }

// Gives a - i b and a + i b.
HWY_INLINE void cross(Z a, Z b, Z& minus, Z& plus) {
  minus = {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
  plus = {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}

// Multiplies by exp(-2 pi i steps / length). The branches fold away once loops are unrolled.
HWY_INLINE Z rotate(Z a, int steps, int length) {
  if (steps == 0) return a;
  if (4 * steps == length) return {a.im, hn::Neg(a.re)};
  if (2 * steps == length) return {hn::Neg(a.re), hn::Neg(a.im)};
  const double angle = -2 * kPi * steps / length;
  return times(a, {all(std::cos(angle)), all(std::sin(angle))});
}

template <int kLength>
HWY_INLINE void butterfly(Z (&x)[kLength]) {
  if constexpr (kLength == 2) {
    const Z sum = add(x[0], x[1]);
    x[1] = subtract(x[0], x[1]);
    x[0] = sum;
  } else if constexpr (kLength == 3) {
    const Z sum = add(x[1], x[2]);
    const Z across = scaled(subtract(x[1], x[2]), all(std::sin(2 * kPi / 3)));
    cross(add_scaled(x[0], sum, all(-0.5)), across, x[1], x[2]);
    x[0] = add(x[0], sum);
  } else if constexpr (kLength == 4) {
    const Z even = add(x[0], x[2]);
    const Z odd = add(x[1], x[3]);
    cross(subtract(x[0], x[2]), subtract(x[1], x[3]), x[1], x[3]);
    x[0] = add(even, odd);
    x[2] = subtract(even, odd);
  } else if constexpr (kLength == 5) {
    const V cos1 = all(std::cos(2 * kPi / 5));
    const V cos2 = all(std::cos(4 * kPi / 5));
    const V sin1 = all(std::sin(2 * kPi / 5));
    const V sin2 = all(std::sin(4 * kPi / 5));
    const Z sum1 = add(x[1], x[4]);
    const Z sum2 = add(x[2], x[3]);
    const Z gap1 = subtract(x[1], x[4]);
    const Z gap2 = subtract(x[2], x[3]);
    cross(add_scaled(add_scaled(x[0], sum1, cos1), sum2, cos2),
          add_scaled(scaled(gap1, sin1), gap2, sin2), x[1], x[4]);
    cross(add_scaled(add_scaled(x[0], sum1, cos2), sum2, cos1),
          add_scaled(scaled(gap1, sin2), gap2, hn::Neg(sin1)), x[2], x[3]);
    x[0] = add(x[0], add(sum1, sum2));
  } else {
    constexpr int kFirst = kLength % 4 == 0 ? 4 : kLength / 2;
    constexpr int kSecond = kLength / kFirst;
    Z parts[kFirst][kSecond];
#pragma GCC unroll 4
    for (int q = 0; q < kSecond; ++q) {
      Z part[kFirst];
#pragma GCC unroll 5
      for (int p = 0; p < kFirst; ++p) part[p] = x[q + kSecond * p];
      butterfly(part);
#pragma GCC unroll 5
      for (int u = 0; u < kFirst; ++u) parts[u][q] = rotate(part[u], q * u, kLength);
    }
#pragma GCC unroll 5
    for (int u = 0; u < kFirst; ++u) {
      butterfly(parts[u]);
#pragma GCC unroll 4
      for (int v = 0; v < kSecond; ++v) x[u + kFirst * v] = parts[u][v];
    }
  }
}

// Exchanges the rows and columns of a square of kLanes a side.
HWY_INLINE void transpose_square(const float* from, Index from_stride, float* to, Index to_stride) {
  V rows[kLanes];
#pragma GCC unroll 16
  for (Index i = 0; i < kLanes; ++i) rows[i] = hn::Load(kTag, from + i * from_stride);
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (Index round = 1; round < kLanes; round *= 2) {
    V mixed[kLanes];
#pragma GCC unroll 8
    for (Index i = 0; i < kLanes / 2; ++i) {
      mixed[i] = hn::ConcatEven(kTag, rows[2 * i + 1], rows[2 * i]);
      mixed[i + kLanes / 2] = hn::ConcatOdd(kTag, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (Index i = 0; i < kLanes; ++i) rows[i] = mixed[i];
  }
#endif
#pragma GCC unroll 16
  for (Index i = 0; i < kLanes; ++i) hn::Store(rows[i], kTag, to + i * to_stride);
}

}  // namespace assay::ptycho::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
