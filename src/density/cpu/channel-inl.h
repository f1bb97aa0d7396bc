// The step that a slot's controls stand for, and its gradient.
#if defined(ASSAY_DENSITY_CHANNEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_CHANNEL_INL_H_
#undef ASSAY_DENSITY_CHANNEL_INL_H_
#else
#define ASSAY_DENSITY_CHANNEL_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "density/backend.h"
#include "density/cpu/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

template <int N>
class Channel {
 public:
  static constexpr int kControls = count_controls(N);

  HWY_INLINE Channel() {}  // leaves its many vectors unset
  HWY_INLINE explicit Channel(const Vector* z) { set(z); }

  HWY_NOINLINE void set(const Vector* HWY_RESTRICT z) {
    set_gate(z[0]);
    set_rotation(z);
    invert();
    set_prepared_state(z + N * N);
  }

  HWY_NOINLINE void get_a(Matrix<N>& HWY_RESTRICT a) const {
    const Vector twice = root_ + root_;
#pragma GCC unroll 32
    for (int i = 0; i < kPlanes; ++i) {
      const bool diagonal = i % (2 * N + 2) == 0;
      a.planes[i] = diagonal ? hn::MulSub(twice, m_.planes[i], root_) : twice * m_.planes[i];
    }
  }

  HWY_NOINLINE void get_c(Matrix<N>& HWY_RESTRICT c) const {
    const Vector weight = replace_ * inverse_norm_;
#pragma GCC unroll 4
    for (int j = 0; j < N; ++j) {
#pragma GCC unroll 4
      for (int k = j; k < N; ++k) {
        const Complex start{j == k ? floor_ : zero(), zero()};
        c.set_hermitian(j, k, scaled(weight, mul_add<false, true>(v_[j], v_[k], start)));
      }
    }
  }

  // `grad_c` must be Hermitian.
  HWY_NOINLINE void backward(const Matrix<N>& a, const Matrix<N>& grad_a, const Matrix<N>& grad_c,
                             Vector* HWY_RESTRICT grad) const {
    const Vector overlap = prepared_state_backward(grad_c, grad + N * N);
    Complex along_a{zero(), zero()};
#pragma GCC unroll 16
    for (int i = 0; i < kPlanes; i += 2) {
      along_a = {hn::MulAdd(grad_a.planes[i], a.planes[i], along_a.re),
                 hn::MulAdd(grad_a.planes[i + 1], a.planes[i + 1], along_a.im)};
    }
    grad[0] = replace_ * hn::NegMulAdd(keep_, overlap, splat(0.5) * (along_a.re + along_a.im));
    rotation_backward(grad_a, grad);
  }

 private:
  static constexpr int kPlanes = Matrix<N>::kPlanes;

  HWY_INLINE void set_gate(Vector z) {
    // Highway's Exp turns NaN into 0.
    const Vector tail = hn::IfThenElse(hn::IsNaN(z), z, hn::Exp(kFloats, hn::Neg(hn::Abs(z))));
    const Vector larger = splat(1) / (splat(1) + tail);
    const Vector smaller = tail * larger;
    keep_ = hn::IfThenElse(z < zero(), smaller, larger);
    replace_ = hn::IfThenElse(z < zero(), larger, smaller);
    root_ = hn::Sqrt(keep_);
  }

  // Sets m_ to I + iH.
  HWY_INLINE void set_rotation(const Vector* z) {
    // The soft limit has long been reached here, and the square is still finite.
    const Vector bound = splat(1e18);
    Vector h[N * N];
#pragma GCC unroll 16
    for (int p = 1; p < N * N; ++p) {
      const Vector x = hn::IfThenElse(hn::Abs(z[p]) > bound, hn::CopySignToAbs(bound, z[p]), z[p]);
      shrink_[p] = splat(1) / hn::Sqrt(hn::MulAdd(splat(0.25) * x, x, splat(1)));
      h[p] = x * shrink_[p];
    }
    Vector last = zero();
#pragma GCC unroll 4
    for (int j = 0; j < N - 1; ++j) {
      m_.set(j, j, {splat(1), h[j + 1]});
      last = last - h[j + 1];
    }
    m_.set(N - 1, N - 1, {splat(1), last});
#pragma GCC unroll 4
    for (int j = 0, p = N; j < N; ++j) {
#pragma GCC unroll 4
      for (int k = j + 1; k < N; ++k, p += 2) {
        m_.set(j, k, {hn::Neg(h[p + 1]), h[p]});
        m_.set(k, j, {h[p + 1], h[p]});
      }
    }
  }

  // Gauss-Jordan in place. Every pivot's real part is at least 1, so no rows are exchanged.
  HWY_INLINE void invert() {
    const Complex nothing{zero(), zero()};
#pragma GCC unroll 4
    for (int i = 0; i < N; ++i) {
      const Complex pivot = m_(i, i);
      const Complex inverse =
          scaled(splat(1) / hn::MulAdd(pivot.re, pivot.re, pivot.im * pivot.im), conj(pivot));
#pragma GCC unroll 4
      for (int k = 0; k < N; ++k)
        m_.set(i, k, k == i ? inverse : mul_add(inverse, m_(i, k), nothing));
#pragma GCC unroll 4
      for (int j = 0; j < N; ++j) {
        if (j == i) continue;
        const Complex factor{hn::Neg(m_(j, i).re), hn::Neg(m_(j, i).im)};
#pragma GCC unroll 4
        for (int k = 0; k < N; ++k) {
          m_.set(j, k, mul_add(factor, m_(i, k), k == i ? nothing : m_(j, k)));
        }
      }
    }
  }

  // v and the floor are scaled together, which leaves S alone and keeps |v|² finite.
  HWY_INLINE void set_prepared_state(const Vector* z) {
    Vector largest = splat(1);
#pragma GCC unroll 8
    for (int p = 0; p < 2 * N; ++p) largest = hn::Max(largest, hn::Abs(z[p]));
    scale_ = splat(1) / largest;
    floor_ = splat(kPurityFloor) * scale_ * scale_;
    Vector norm = splat(N) * floor_;
#pragma GCC unroll 4
    for (int j = 0; j < N; ++j) {
      v_[j] = scaled(scale_, {z[2 * j], z[2 * j + 1]});
      norm = hn::MulAdd(v_[j].re, v_[j].re, hn::MulAdd(v_[j].im, v_[j].im, norm));
    }
    inverse_norm_ = splat(1) / norm;
  }

  // Returns the dot product of `grad_c` and S.
  HWY_INLINE Vector prepared_state_backward(const Matrix<N>& grad_c, Vector* grad) const {
    Complex pulled[N];
    Vector overlap = zero();
#pragma GCC unroll 4
    for (int j = 0; j < N; ++j) {
      pulled[j] = {zero(), zero()};
#pragma GCC unroll 4
      for (int k = 0; k < N; ++k) pulled[j] = mul_add(grad_c(j, k), v_[k], pulled[j]);
      overlap = overlap + mul_add<true>(v_[j], pulled[j], scaled(floor_, grad_c(j, j))).re;
    }
    overlap = overlap * inverse_norm_;
    const Vector weight = (replace_ + replace_) * inverse_norm_ * scale_;
#pragma GCC unroll 4
    for (int j = 0; j < N; ++j) {
      grad[2 * j] = weight * hn::NegMulAdd(overlap, v_[j].re, pulled[j].re);
      grad[2 * j + 1] = weight * hn::NegMulAdd(overlap, v_[j].im, pulled[j].im);
    }
    return overlap;
  }

  HWY_INLINE void rotation_backward(const Matrix<N>& grad_a, Vector* grad) const {
    Matrix<N> half;
    Matrix<N> f;  // E = 2 i r F
    multiply<kAdjointLeft>(m_, grad_a, half);
    multiply<kAdjointRight>(half, m_, f);
#pragma GCC unroll 4
    for (int j = 0, p = N; j < N - 1; ++j) {
      grad[j + 1] = f(N - 1, N - 1).im - f(j, j).im;
#pragma GCC unroll 4
      for (int k = j + 1; k < N; ++k, p += 2) {
        grad[p] = hn::Neg(f(j, k).im + f(k, j).im);
        grad[p + 1] = f(j, k).re - f(k, j).re;
      }
    }
#pragma GCC unroll 16
    for (int p = 1; p < N * N; ++p) {
      grad[p] = grad[p] * ((root_ + root_) * shrink_[p] * (shrink_[p] * shrink_[p]));
    }
  }

  Vector keep_;
  Vector replace_;
  Vector root_;
  Vector shrink_[N * N];
  Matrix<N> m_;
  Complex v_[N];
  Vector scale_;
  Vector floor_;
  Vector inverse_norm_;
};

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
