#include "density/cpu/sweeps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "density/cpu/forward.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "density/cpu/channel-inl.h"
#include "density/cpu/fours-inl.h"
#include "density/cpu/tasks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

template <int N, Form kForm>
class ForwardGroup {
  static constexpr int kPlanes = Matrix<N>::kPlanes;
  static constexpr int kInputs = kForm == Form::controlled ? count_controls(N) : kPlanes;
  static constexpr unsigned kResult = kForm == Form::general ? kPlain : kHermitian;

 public:
  struct Outboxes {
    Outbox<kPlanes> states;
    void flush() { states.flush(); }
  };

  void start(const Forward& job, const Chains& chains, Index first) {
    a_ = {job.a, chains, first};
    c_ = {job.c, chains, first};
    states_ = {job.states, chains, first};
    past_cache_ = chains.past_cache();
    Reader<kPlanes>(job.carry, chains, first).load(0, state_.planes);
    if constexpr (kForm != Form::general) state_.symmetrize();
    if (job.product) product_.set_identity();
  }

  HWY_NOINLINE void step(const Forward& job, Index t, Index steps, Outboxes& outboxes) {
    Staging<kInputs> staged_a;
    Staging<kPlanes> staged_c;
    const auto parcel = outboxes.states.take();
    const float* a_rows = a_.open(t, staged_a);
    const float* c_rows = kForm == Form::controlled ? nullptr : c_.open(t, staged_c);
    float* rows = states_.open(t, outboxes.states, past_cache_);
    const auto move = [&, next_a = a_.ahead(t + 1, steps),
                       next_c = c_.ahead(t + 1, steps)](int line) ASSAY_INLINED {
      prefetch_line<kInputs>(next_a, line);
      if constexpr (kForm != Form::controlled) prefetch_line<kPlanes>(next_c, line);
      parcel.send_line(line);
    };
    constexpr int kTicks = kPieces<kInputs> + 2 * N * N + kPieces<kPlanes>;
    Traffic<Staging<kPlanes>::kLines, kTicks, decltype(move)> traffic(move);

    Matrix<N> a;
    Matrix<N> half;
    if constexpr (kForm == Form::controlled) {
      Vector z[kInputs];
      load_all<kInputs>(a_rows, z, traffic);
      const Channel<N> channel(z);
      channel.get_a(a);
      multiply<kPlain>(a, state_, half, [&](int) ASSAY_INLINED { traffic.tick(); });
      channel.get_c(state_);
    } else {
      Matrix<N> c;
      load_all<kPlanes>(a_rows, a.planes, traffic);
      multiply<kPlain>(a, state_, half, [&](int i) ASSAY_INLINED {
        traffic.tick();
        if (i % 2 == 0) load_piece<kPlanes>(c_rows, i / 2, c.planes);
      });
      if constexpr (kForm == Form::hermitian) c.symmetrize();
#pragma GCC unroll 32
      for (int i = 0; i < kPlanes; ++i) state_.planes[i] = c.planes[i];
    }
    multiply<kAdjointRight | kAccumulate | kResult>(half, a, state_,
                                                    [&](int) ASSAY_INLINED { traffic.tick(); });
    store_all<kPlanes>(state_.planes, rows, traffic);
    traffic.finish();
    states_.close(t, rows);
    if (!job.product) return;
    multiply<kPlain>(a, product_, half);
    product_ = half;
  }

  void finish(const Forward& job, const Chains& chains, Index first) const {
    if (job.carry_out) Writer<kPlanes>(job.carry_out, chains, first).store(state_.planes, 0);
    if (job.product) Writer<kPlanes>(job.product, chains, first).store(product_.planes, 0);
  }

 private:
  Matrix<N> state_;
  Matrix<N> product_;
  Reader<kInputs> a_;
  Reader<kPlanes> c_;
  Writer<kPlanes> states_;
  bool past_cache_;
};

void forward(const Forward& job, const Chains& chains, const Threads& threads) {
#if HWY_TARGET <= HWY_AVX3
  if (fours::suit(job, chains)) return fours::sweep(job, chains, threads);
#endif
  run_form<ForwardGroup>(job, chains, threads);
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::density::cpu {

HWY_EXPORT(forward);

void sweep(const Forward& job, const Chains& chains, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(forward)(job, chains, threads);
}

}  // namespace assay::density::cpu
#endif
