// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_PLANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_PLANES_INL_H_
#undef ASSAY_SSB_CPU_PLANES_INL_H_
#else
#define ASSAY_SSB_CPU_PLANES_INL_H_
#endif

#include <hwy/highway.h>

#include <complex>

#include "ssb/cpu/math-inl.h"
#include "ssb/cpu/planes.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

HWY_INLINE Complexes load(Plane plane, Index i) {
  return {load(plane.real + i), load(plane.imag + i)};
}

HWY_INLINE void store(Complexes value, Plane plane, Index i) {
  store(value.real, plane.real + i);
  store(value.imag, plane.imag + i);
}

HWY_INLINE Complexes splat(std::complex<double> value) {
  return {splat(value.real()), splat(value.imag())};
}
HWY_INLINE Complexes conjugate(Complexes a) { return {a.real, hn::Neg(a.imag)}; }
HWY_INLINE Complexes plus(Complexes a, Complexes b) { return {a.real + b.real, a.imag + b.imag}; }
HWY_INLINE Complexes minus(Complexes a, Complexes b) { return {a.real - b.real, a.imag - b.imag}; }
HWY_INLINE std::complex<double> sum_lanes(Complexes a) {
  return {sum_lanes(a.real), sum_lanes(a.imag)};
}

HWY_INLINE void clear(Plane plane, Index size) {
  std::fill_n(plane.real, size, 0.0F);
  std::fill_n(plane.imag, size, 0.0F);
}

// The convolution at `i`, along the axis whose neighbours are `step` apart.
HWY_INLINE Complexes convolve(Plane plane, Index i, const Taps& taps, Index step) {
  Complexes sum = scale(load(plane, i), splat(taps.weights[0]));
  for (Index n = 1; n <= taps.reach; ++n) {
    const Complexes pair = plus(load(plane, i - n * step), load(plane, i + n * step));
    const Floats weight = splat(taps.weights[n]);
    sum = {hn::MulAdd(pair.real, weight, sum.real), hn::MulAdd(pair.imag, weight, sum.imag)};
  }
  return sum;
}

// Along both axes.
inline void blur(Plane plane, Plane scratch, Index size, const Taps& taps, Index stride) {
  for (Index i = 0; i < size; i += kLanes) store(convolve(plane, i, taps, stride), scratch, i);
  for (Index i = 0; i < size; i += kLanes) store(convolve(scratch, i, taps, 1), plane, i);
}

// The sum of conj(a) b.
inline std::complex<double> inner_product(Plane a, Plane b, Index size) {
  Floats sums[4] = {hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag)};
  for (Index i = 0; i < size; i += kLanes) {
    const Complexes x = load(a, i);
    const Complexes y = load(b, i);
    sums[0] = hn::MulAdd(x.real, y.real, sums[0]);
    sums[1] = hn::MulAdd(x.imag, y.imag, sums[1]);
    sums[2] = hn::MulAdd(x.real, y.imag, sums[2]);
    sums[3] = hn::MulAdd(x.imag, y.real, sums[3]);
  }
  return sum_lanes(Complexes{sums[0] + sums[1], sums[2] - sums[3]});
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
