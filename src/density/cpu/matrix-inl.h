// Small complex matrices, one to a lane.
#if defined(ASSAY_DENSITY_MATRIX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_MATRIX_INL_H_
#undef ASSAY_DENSITY_MATRIX_INL_H_
#else
#define ASSAY_DENSITY_MATRIX_INL_H_
#endif

#include <hwy/highway.h>

#include "density/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

struct Complex {
  Vector re;
  Vector im;
};

HWY_INLINE Vector zero() { return hn::Zero(kFloats); }
HWY_INLINE Complex conj(Complex x) { return {x.re, hn::Neg(x.im)}; }
HWY_INLINE Complex scaled(Vector factor, Complex x) { return {factor * x.re, factor * x.im}; }

template <bool kNegative>
HWY_INLINE Vector signed_mul_add(Vector x, Vector y, Vector sum) {
  return kNegative ? hn::NegMulAdd(x, y, sum) : hn::MulAdd(x, y, sum);
}

// sum + x y, with either factor conjugated on request.
template <bool kConjX = false, bool kConjY = false>
HWY_INLINE Complex mul_add(Complex x, Complex y, Complex sum) {
  return {signed_mul_add<kConjX == kConjY>(x.im, y.im, hn::MulAdd(x.re, y.re, sum.re)),
          signed_mul_add<kConjX>(x.im, y.re, signed_mul_add<kConjY>(x.re, y.im, sum.im))};
}

template <int N>
struct Matrix {
  static constexpr int kPlanes = 2 * N * N;
  Vector planes[kPlanes];

  HWY_INLINE Complex operator()(int j, int k) const {
    return {planes[2 * (j * N + k)], planes[2 * (j * N + k) + 1]};
  }
  HWY_INLINE void set(int j, int k, Complex x) {
    planes[2 * (j * N + k)] = x.re;
    planes[2 * (j * N + k) + 1] = x.im;
  }
  // Sets the entry and its mirror image.
  HWY_INLINE void set_hermitian(int j, int k, Complex x) {
    set(j, k, j == k ? Complex{x.re, zero()} : x);
    if (j != k) set(k, j, conj(x));
  }

  void set_identity() {
    for (int i = 0; i < kPlanes; ++i) planes[i] = splat(i % (2 * N + 2) == 0 ? 1 : 0);
  }

  // Takes the Hermitian part, which leaves a Hermitian matrix exactly as it is.
  HWY_INLINE void symmetrize() {
#pragma GCC unroll 4
    for (int j = 0; j < N; ++j) {
      set_hermitian(j, j, (*this)(j, j));
#pragma GCC unroll 4
      for (int k = j + 1; k < N; ++k) {
        const Complex upper = (*this)(j, k);
        const Complex lower = (*this)(k, j);
        set_hermitian(j, k, scaled(splat(0.5), {upper.re + lower.re, upper.im - lower.im}));
      }
    }
  }
};

// How `multiply` reads its factors and writes its result.
enum Product : unsigned {
  kPlain = 0,
  kAdjointLeft = 1,
  kAdjointRight = 2,
  kHermitian = 4,   // the result is, so only its upper triangle is computed
  kAccumulate = 8,  // adds to what the result holds
  kTwice = 16
};

// One row at a time, so that the sums fit in sixteen registers. It calls between(0) to
// between(N² - 1) along the way, for work that uses other units of the core.
template <unsigned kHow, int N, typename Between>
HWY_INLINE void multiply(const Matrix<N>& x, const Matrix<N>& y, Matrix<N>& result,
                         const Between& between) {
  constexpr bool kLeft = (kHow & kAdjointLeft) != 0;
  constexpr bool kRight = (kHow & kAdjointRight) != 0;
  constexpr bool kUpper = (kHow & kHermitian) != 0;
#pragma GCC unroll 4
  for (int j = 0; j < N; ++j) {
    const int first = kUpper ? j : 0;
    Complex sums[N];
#pragma GCC unroll 4
    for (int k = first; k < N; ++k) sums[k] = {zero(), zero()};
#pragma GCC unroll 4
    for (int i = 0; i < N; ++i) {
      between(j * N + i);
      const Complex left = kLeft ? x(i, j) : x(j, i);
#pragma GCC unroll 4
      for (int k = first; k < N; ++k) {
        sums[k] = mul_add<kLeft, kRight>(left, kRight ? y(k, i) : y(i, k), sums[k]);
      }
    }
#pragma GCC unroll 4
    for (int k = first; k < N; ++k) {
      Complex sum = sums[k];
      if constexpr ((kHow & kTwice) != 0) sum = {sum.re + sum.re, sum.im + sum.im};
      if constexpr ((kHow & kAccumulate) != 0) {
        sum = {sum.re + result(j, k).re, sum.im + result(j, k).im};
      }
      kUpper ? result.set_hermitian(j, k, sum) : result.set(j, k, sum);
    }
  }
}

template <unsigned kHow, int N>
HWY_NOINLINE void multiply(const Matrix<N>& x, const Matrix<N>& y, Matrix<N>& HWY_RESTRICT result) {
  multiply<kHow>(x, y, result, [](int) {});
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
