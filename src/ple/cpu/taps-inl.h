// The conv along one stream, for a few tokens that share their taps.
#if defined(ASSAY_PLE_TAPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PLE_TAPS_INL_H_
#undef ASSAY_PLE_TAPS_INL_H_
#else
#define ASSAY_PLE_TAPS_INL_H_
#endif

#include "ple/cpu/gate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

inline constexpr Index kUsualTaps = 4;
inline constexpr Index kGroup = 4;

// A row of normed values: stored, or implied by a token's value and factors, or else zero.
template <typename S>
struct Past {
  const S* stored = nullptr;
  const S* value = nullptr;
  Factors factors = {};

  template <typename At>
  [[nodiscard]] HWY_INLINE Block load(At at, const Block& gains, bool shortcut) const {
    if (value != nullptr) return rounded<S>(factors.normed(at.load(value), gains, shortcut));
    return stored != nullptr ? at.load(stored) : splat(0);
  }
};

// Up to kGroup tokens, one dilation apart. Token i's taps begin at past[i].
template <typename S>
struct ConvGroup {
  Index width;
  Index tokens;
  Index taps;
  Numbers weight;
  GainRow gains;
  bool shortcut;
  Past<S> past[kMaxTaps + kGroup - 1];
  const S* residual[kGroup];
  const S* gated[kGroup];  // null if it is implied
  Output<S> out[kGroup];

  template <typename At>
  HWY_INLINE void finish(At at, Index i, const Block& sum) const {
    const Past<S>& own = past[taps - 1 + i];
    const Block added =
        silu(sum) + (gated[i] != nullptr ? at.load(gated[i])
                                         : rounded<S>(own.factors.gated(at.load(own.value))));
    at.store(residual[i] != nullptr ? at.load(residual[i]) + added : added, out[i]);
  }

  template <typename At>
  [[nodiscard]] HWY_INLINE Block load_gains(At at) const {
    return gains.stored.data != nullptr ? at.load(gains) : splat(0);
  }
};

// The weights are stored tap by tap for each column.
template <typename T>
HWY_INLINE void unzip_taps(const T* weight, Block (&taps)[kUsualTaps]) {
  for_each_part([&](int i) ASSAY_INLINED {
    Vector x[kUsualTaps];
    for (int j = 0; j < kUsualTaps; ++j)
      x[j] = storage::load(weight + (i * kUsualTaps + j) * kLanes);
#if HWY_TARGET != HWY_SCALAR
    for (int round = 0; round < 2; ++round) {
      const Vector y[]{hn::ConcatEven(kFloats, x[1], x[0]), hn::ConcatEven(kFloats, x[3], x[2]),
                       hn::ConcatOdd(kFloats, x[1], x[0]), hn::ConcatOdd(kFloats, x[3], x[2])};
      for (int j = 0; j < kUsualTaps; ++j) x[j] = y[j];
    }
#endif
    for (int j = 0; j < kUsualTaps; ++j) taps[j].parts[i] = x[j];
  });
}

template <typename T>
HWY_NOINLINE void pick_tap(const T* weight, Index taps, Index count, float* picked) {
  T column[kBlock] = {};
  for (Index i = 0; i < count; ++i) column[i] = weight[i * taps];
  store_block(load_block(column), picked);
}

template <typename S, typename W, bool kShortcut>
HWY_NOINLINE void convolve_four_taps(const ConvGroup<S>& x, std::span<const S* const> ahead) {
  const auto* weight = static_cast<const W*>(x.weight.data);
  const Index tokens = x.tokens;
  for_each_whole_block(x.width, ahead, [&](auto at) ASSAY_INLINED {
    Block weights[kUsualTaps];
    unzip_taps(weight + at.first * kUsualTaps, weights);
    const Block gains = x.load_gains(at);
    const auto row = [&](Index i) ASSAY_INLINED { return x.past[i].load(at, gains, kShortcut); };
    Block oldest = row(0);
    Block older = row(1);
    Block old = row(2);
    // Two loops, because the processor cannot overlap chains as long as both together.
    Block sums[kGroup];
    for (Index i = 0; i < tokens; ++i) {
      const Block own = row(i + 3);
      sums[i] =
          fma(weights[3], own, fma(weights[2], old, fma(weights[1], older, weights[0] * oldest)));
      oldest = older;
      older = old;
      old = own;
    }
    for (Index i = 0; i < tokens; ++i) x.finish(at, i, sums[i]);
  });
}

template <typename S, typename W>
void convolve_with(const ConvGroup<S>& x, std::span<const S* const> ahead) {
  Index done = 0;
  if (x.taps == kUsualTaps) {
    x.shortcut ? convolve_four_taps<S, W, true>(x, ahead)
               : convolve_four_taps<S, W, false>(x, ahead);
    done = x.width / kBlock * kBlock;
  }
  for (; done < x.width; done += kBlock) {
    const Columns<false> at{done, std::min<Index>(kBlock, x.width - done)};
    const Block gains = x.load_gains(at);
    float weights[kMaxTaps][kBlock];
    for (Index j = 0; j < x.taps; ++j) {
      pick_tap(static_cast<const W*>(x.weight.data) + done * x.taps + j, x.taps, at.count,
               weights[j]);
    }
    for (Index i = 0; i < x.tokens; ++i) {
      Block sum = splat(-0.0F);
      for (Index j = 0; j < x.taps; ++j) {
        sum = fma(load_block(weights[j]), x.past[i + j].load(at, gains, x.shortcut), sum);
      }
      x.finish(at, i, sum);
    }
  }
}

template <typename S>
void convolve(const ConvGroup<S>& x, std::span<const S* const> ahead) {
  x.weight.narrow ? convolve_with<S, BFloat16>(x, ahead) : convolve_with<S, float>(x, ahead);
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
