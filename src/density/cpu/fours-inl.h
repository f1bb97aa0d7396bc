// The primitive for N = 4 on AVX-512, where one matrix is two registers. It needs no transposing
// and almost no cache, and takes two thirds of the time that one chain to a lane does.
#if defined(ASSAY_DENSITY_FOURS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_FOURS_INL_H_
#undef ASSAY_DENSITY_FOURS_INL_H_
#else
#define ASSAY_DENSITY_FOURS_INL_H_
#endif

#include <hwy/highway.h>

#include <array>

#include "density/cpu/matrix-inl.h"
#include "density/cpu/tasks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {
#if HWY_TARGET <= HWY_AVX3
namespace fours {

// Entry (j, k) is in lane 4 j + k.
using Four = Complex;

template <int kRow, int kColumn, int kPlus = 0>
alignas(64) inline constexpr auto kPicks = [] {
  std::array<std::int32_t, 16> picks{};
  for (int lane = 0; lane < 16; ++lane) picks[lane] = lane / 4 * kRow + lane % 4 * kColumn + kPlus;
  return picks;
}();

// Entry (j, k) of the result is lane kRow j + kColumn k + kPlus of `x`.
template <int kRow, int kColumn, int kPlus = 0>
HWY_INLINE Vector picked(Vector x) {
  if constexpr (kRow == 4 && kColumn == 0) {
    return hn::Broadcast<kPlus>(x);
  } else if constexpr (kRow == 0 && kColumn == 1) {
    return {_mm512_maskz_shuffle_f32x4(0xFFFF, x.raw, x.raw, kPlus / 4 * 0x55)};
  } else {
    return hn::TableLookupLanes(x,
                                hn::SetTableIndices(kFloats, kPicks<kRow, kColumn, kPlus>.data()));
  }
}

template <int kRow, int kColumn, int kPlus = 0>
HWY_INLINE Four picked(Four x) {
  return {picked<kRow, kColumn, kPlus>(x.re), picked<kRow, kColumn, kPlus>(x.im)};
}

// A factor spread out, so that a product is the sum of four entrywise ones.
template <bool kConjugate>
struct Factor {
  Four terms[4];
};

template <bool kConjugate, int kRow, int kColumn, int kTerm>
HWY_INLINE Factor<kConjugate> spread(Four x) {
  return {{picked<kRow, kColumn, 0>(x), picked<kRow, kColumn, kTerm>(x),
           picked<kRow, kColumn, 2 * kTerm>(x), picked<kRow, kColumn, 3 * kTerm>(x)}};
}

HWY_INLINE Factor<false> left(Four x) { return spread<false, 4, 0, 1>(x); }
HWY_INLINE Factor<true> left_adjoint(Four x) { return spread<true, 1, 0, 4>(x); }
HWY_INLINE Factor<false> right(Four x) { return spread<false, 0, 1, 4>(x); }
HWY_INLINE Factor<true> right_adjoint(Four x) { return spread<true, 0, 4, 1>(x); }

template <bool kConjX, bool kConjY>
HWY_INLINE Four times(const Factor<kConjX>& x, const Factor<kConjY>& y) {
  Four sum{zero(), zero()};
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) sum = mul_add<kConjX, kConjY>(x.terms[i], y.terms[i], sum);
  return sum;
}

HWY_INLINE Four plus(Four x, Four y) { return {x.re + y.re, x.im + y.im}; }

template <bool kHermitian>
HWY_INLINE Four used(Four x) {
  if (!kHermitian) return x;
  const Four mirror = picked<1, 4>(x);
  return scaled(splat(0.5), {x.re + mirror.re, x.im - mirror.im});
}

// One field's matrices for the chains of a task.
template <typename Byte>
class Matrices {
 public:
  // `direction` is +1 or -1, as the steps will be taken.
  Matrices(const Field<Byte>& field, const Chains& chains, Index first, Index count,
           Index direction = 0)
      : step_stride_(field.step_stride) {
    if (!field) return;
    locate(field, chains, first, count, starts_);
    for (Index i = 0; i < kAhead; ++i) starts_[count + i] = starts_[i] + direction * step_stride_;
    past_cache_ = direction != 0 && chains.past_cache() &&
                  reinterpret_cast<std::uintptr_t>(field.data) % 64 == 0;
  }

  [[nodiscard]] HWY_INLINE Four load(Index chain, Index step) const {
    const Byte* later = starts_[chain + kAhead] + step * step_stride_;
    hwy::Prefetch(later);
    hwy::Prefetch(later + 64);
    const auto* pairs = reinterpret_cast<const float*>(starts_[chain] + step * step_stride_);
    const Vector low = storage::load(pairs);
    const Vector high = storage::load(pairs + kLanes);
    return {hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)};
  }

  HWY_INLINE void store(Four x, Index chain, Index step) const {
    auto* pairs = reinterpret_cast<float*>(starts_[chain] + step * step_stride_);
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    put({_mm512_permutex2var_ps(x.re.raw, low, x.im.raw)}, pairs);
    put({_mm512_permutex2var_ps(x.re.raw, high, x.im.raw)}, pairs + kLanes);
  }

 private:
  static constexpr Index kAhead = 12;

  HWY_INLINE void put(Vector values, float* to) const {
    past_cache_ ? hn::Stream(values, kFloats, to) : storage::store(values, to);
  }

  Byte* starts_[kTaskChains + kAhead];  // past the last chain, the first ones a step later
  Index step_stride_;
  bool past_cache_ = false;
};

template <bool kHermitian>
void run_task(const Forward& job, const Chains& chains, Index first, Index count) {
  const Matrices a(job.a, chains, first, count, 1);
  const Matrices c(job.c, chains, first, count, 1);
  const Matrices states(job.states, chains, first, count, 1);
  const Matrices carry(job.carry, chains, first, count);
  const Matrices carry_out(job.carry_out, chains, first, count);
  Four state[kTaskChains];
  for (Index i = 0; i < count; ++i) state[i] = used<kHermitian>(carry.load(i, 0));
  for (Index t = 0, steps = chains.steps; t < steps; ++t) {
    for (Index i = 0; i < count; ++i) {
      const Four step = a.load(i, t);
      const Four half = times(left(step), right(state[i]));
      state[i] = used<kHermitian>(plus(times(left(half), right_adjoint(step)), c.load(i, t)));
      states.store(state[i], i, t);
    }
  }
  for (Index i = 0; i < count && job.carry_out; ++i) carry_out.store(state[i], i, 0);
  hwy::FlushStream();
}

template <bool kHermitian>
void run_task(const Backward& job, const Chains& chains, Index first, Index count) {
  const Matrices a(job.a, chains, first, count, -1);
  const Matrices states(job.states, chains, first, count, -1);
  const Matrices grad_states(job.grad_states, chains, first, count, -1);
  const Matrices grad_a(job.grad_a, chains, first, count, -1);
  const Matrices grad_c(job.grad_c, chains, first, count, -1);
  const Matrices carry(job.carry, chains, first, count);
  const Matrices grad_carry_out(job.grad_carry_out, chains, first, count);
  const Matrices grad_carry(job.grad_carry, chains, first, count);
  Four carried[kTaskChains];
  for (Index i = 0; i < count; ++i) carried[i] = used<kHermitian>(grad_carry_out.load(i, 0));

  // Each chain's last products are written beside the next one's first, which do not wait for them.
  struct Begun {
    Factor<false> a;
    Four y;  // Λ A
    Four w;  // Λ† A
  };
  const auto begin = [&](Index i, Index t) ASSAY_INLINED {
    const Four lambda = plus(used<kHermitian>(grad_states.load(i, t)), carried[i]);
    grad_c.store(lambda, i, t);
    const Factor<false> step = right(a.load(i, t));
    const Four y = times(left(lambda), step);
    return Begun{step, y, kHermitian ? y : times(left_adjoint(lambda), step)};
  };
  for (Index t = chains.steps - 1; t >= 0; --t) {
    Begun begun = begin(0, t);
    for (Index i = 0; i < count; ++i) {
      const auto [step, y, w] = begun;
      carried[i] = used<kHermitian>(times(left_adjoint(w), step));
      const Four before = t > 0 ? states.load(i, t - 1) : used<kHermitian>(carry.load(i, 0));
      const Four half = times(left(w), right(before));
      const Four rest = kHermitian ? half : times(left(y), right_adjoint(before));
      if (i + 1 < count) begun = begin(i + 1, t);
      grad_a.store(plus(half, rest), i, t);
    }
  }
  for (Index i = 0; i < count && job.grad_carry; ++i) grad_carry.store(carried[i], i, 0);
  hwy::FlushStream();
}

template <typename Job>
bool suit(const Job& job, const Chains& chains) {
  return chains.levels == 4 && job.form != Form::controlled && !job.product;
}

template <typename Job>
void sweep(const Job& job, const Chains& chains, const Threads& threads) {
  share_chains(chains, threads, [&](Index first, Index count) {
    job.form == Form::hermitian ? fours::run_task<true>(job, chains, first, count)
                                : fours::run_task<false>(job, chains, first, count);
  });
}

}  // namespace fours
#endif
}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
