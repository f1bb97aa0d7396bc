// Compiled once for each Highway target.
#if defined(ASSAY_PTYCHO_CPU_SWEEP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PTYCHO_CPU_SWEEP_INL_H_
#undef ASSAY_PTYCHO_CPU_SWEEP_INL_H_
#else
#define ASSAY_PTYCHO_CPU_SWEEP_INL_H_
#endif

#include "ptycho/cpu/butterflies-inl.h"
#include "ptycho/cpu/transform.h"

// A wave is kept as strips that are one vector wide, and transformed along one axis only. A sweep
// takes each strip through the other axis's transform, a product and the way back while it is in
// the first cache, and stores it transposed. So a sweep in real space and one in frequency make a
// slice. In real space the lanes run along a row, and in frequency along a column.
HWY_BEFORE_NAMESPACE();
namespace assay::ptycho::cpu::HWY_NAMESPACE {

inline constexpr Index kStripRow = 2 * kLanes;  // the real parts, then the imaginary

HWY_INLINE Z load(const float* row) { return {hn::Load(kTag, row), hn::Load(kTag, row + kLanes)}; }
HWY_INLINE void store(Z z, float* row) {
  hn::Store(z.re, kTag, row);
  hn::Store(z.im, kTag, row + kLanes);
}

template <bool kExchange>
HWY_INLINE Z exchanged(Z z) {
  return kExchange ? Z{z.im, z.re} : z;
}

// `real` is where a row's real parts start: kLanes for the inverse transform, and otherwise 0. The
// innermost stage has a constant gap between its rows, which spares a register for each.
template <int kRadix, bool kInwards, bool kInnermost>
HWY_NOINLINE void run_stage(const Transform::Stage& stage, Index side, Index real,
                            const float* from, float* to) {
  const Index gap = (kInnermost ? Transform::kBlock : stage.length / kRadix) * kStripRow;
  for (Index part = 0; part < side * kStripRow; part += kRadix * gap) {
    const float* twiddles = stage.twiddles.data();
    const float* from_real = from + part + real;
    const float* from_imaginary = from + part + kLanes - real;
    float* to_real = to + part + real;
    float* to_imaginary = to + part + kLanes - real;
#pragma GCC unroll 1
    for (Index row = 0; row < gap; row += kStripRow, twiddles += 2 * kRadix) {
      const auto twiddled = [twiddles](Z z, int i) HWY_ATTR {
        return i == 0
                   ? z
                   : times(z, {hn::Set(kTag, twiddles[2 * i]), hn::Set(kTag, twiddles[2 * i + 1])});
      };
      Z x[kRadix];
#pragma GCC unroll 16
      for (int i = 0; i < kRadix; ++i) {
        x[i] = {hn::Load(kTag, from_real + row + i * gap),
                hn::Load(kTag, from_imaginary + row + i * gap)};
        if (!kInwards) x[i] = twiddled(x[i], i);
      }
      butterfly(x);
#pragma GCC unroll 16
      for (int i = 0; i < kRadix; ++i) {
        if (kInwards) x[i] = twiddled(x[i], i);
        hn::Store(x[i].re, kTag, to_real + row + i * gap);
        hn::Store(x[i].im, kTag, to_imaginary + row + i * gap);
      }
    }
  }
}

template <bool kInwards>
HWY_NOINLINE void run_stages(const Transform& transform, Index real, const float* from, float* to) {
  const Index count = std::ssize(transform.stages);
  for (Index i = 0; i < count; ++i, from = to) {
    const Transform::Stage& stage = transform.stages[kInwards ? i : count - 1 - i];
    const int radix = stage.radix;
    const auto run =
        &stage != &transform.stages.back()
            ? (radix == 4 ? run_stage<4, kInwards, false> : run_stage<8, kInwards, false>)
        : radix == 4  ? run_stage<4, kInwards, true>
        : radix == 5  ? run_stage<5, kInwards, true>
        : radix == 6  ? run_stage<6, kInwards, true>
        : radix == 8  ? run_stage<8, kInwards, true>
        : radix == 10 ? run_stage<10, kInwards, true>
        : radix == 12 ? run_stage<12, kInwards, true>
                      : run_stage<16, kInwards, true>;
    run(stage, transform.side, real, from, to);
  }
}

// `to` is where the strip's first lane goes in the first strip of the other wave.
HWY_NOINLINE inline void store_transposed(const float* strip, Index side, float* to) {
  for (Index row = 0; row < side; row += kLanes) {
    for (const Index part : {Index{0}, kLanes})
      transpose_square(strip + row * kStripRow + part, kStripRow, to + 2 * row * side + part,
                       kStripRow);
  }
}

enum class Space { real, frequency };
enum class Span { whole, only_out, only_in };

// Where a sweep is: the first of the lanes, the line that they lie along, and the floats before
// them in a wave that is stored in the order of the sweep.
struct Spot {
  Index lane;
  Index line;
  Index offset;
};

// Replaces each value z of the wave, as it is in `kSpace`, by change(z, spot). With `only_out`
// there is no wave to read, and with `only_in` none is written.
template <Space kSpace, Span kSpan, typename Change>
HWY_NOINLINE HWY_FLATTEN void sweep(const Transform& transform, const float* from, float* strip,
                                    float* to, Change change) {
  constexpr int kBlock = Transform::kBlock;
  constexpr bool kReal = kSpace == Space::real;
  const Index side = transform.side;
  const Index* order = transform.order.data();
  const Index gap = side / kBlock;
  for (Index lane = 0; lane < side; lane += kLanes) {
    if (kSpan != Span::only_out)
      run_stages<true>(transform, kReal ? kLanes : 0, from + 2 * lane * side, strip);
    for (Index slot = 0; slot < side; slot += kBlock) {
      float* block = strip + slot * kStripRow;
      const Index first = order[slot];
      Z x[kBlock];
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i)
        x[i] = kSpan == Span::only_out ? Z{all(0), all(0)}
                                       : exchanged<kReal>(load(block + i * kStripRow));
      if (kSpan != Span::only_out) butterfly(x);
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) {
        const Spot spot{lane, first + i * gap, 2 * lane * side + (slot + i) * kStripRow};
        x[i] = exchanged<!kReal>(change(exchanged<kReal>(x[i]), spot));
      }
      if (kSpan == Span::only_in) continue;
      butterfly(x);
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) store(exchanged<!kReal>(x[i]), block + i * kStripRow);
    }
    if (kSpan == Span::only_in) continue;
    run_stages<false>(transform, kReal ? 0 : kLanes, strip, strip);
    store_transposed(strip, side, to + lane * kStripRow);
  }
}

}  // namespace assay::ptycho::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
