#include "density/cpu/sweeps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "density/cpu/backward.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "density/cpu/channel-inl.h"
#include "density/cpu/fours-inl.h"
#include "density/cpu/tasks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

template <int N, Form kForm>
class BackwardGroup {
  static constexpr int kPlanes = Matrix<N>::kPlanes;
  static constexpr int kInputs = kForm == Form::controlled ? count_controls(N) : kPlanes;
  static constexpr unsigned kResult = kForm == Form::general ? kPlain : kHermitian;

 public:
  struct Outboxes {
    Outbox<kInputs> grad_a;
    Outbox<kPlanes> grad_c;
    void flush() {
      grad_a.flush();
      grad_c.flush();
    }
  };

  void start(const Backward& job, const Chains& chains, Index first) {
    a_ = {job.a, chains, first};
    carry_ = {job.carry, chains, first};
    states_ = {job.states, chains, first};
    grad_states_ = {job.grad_states, chains, first};
    grad_a_ = {job.grad_a, chains, first};
    grad_c_ = {job.grad_c, chains, first};
    past_cache_ = chains.past_cache();
    Reader<kPlanes>(job.grad_carry_out, chains, first).load(0, carried_.planes);
    if constexpr (kForm != Form::general) carried_.symmetrize();
    if (job.product) product_.set_identity();
  }

  HWY_NOINLINE void step(const Backward& job, Index done, Index steps, Outboxes& outboxes) {
    const Index t = steps - 1 - done;
    if (job.product) return compose(t);
    Staging<kInputs> staged_a;
    Staging<kPlanes> staged_gamma;
    Staging<kPlanes> staged_before;
    const auto parcel_a = outboxes.grad_a.take();
    const auto parcel_c = outboxes.grad_c.take();
    const float* a_rows = a_.open(t, staged_a);
    const float* gamma_rows = grad_states_.open(t, staged_gamma);
    const float* before_rows =
        t > 0 ? states_.open(t - 1, staged_before) : carry_.open(0, staged_before);
    float* grad_a_rows = grad_a_.open(t, outboxes.grad_a, past_cache_);
    float* grad_c_rows = grad_c_.open(t, outboxes.grad_c, past_cache_);
    const auto move = [&, next_a = a_.ahead(t - 1, steps),
                       next_gamma = grad_states_.ahead(t - 1, steps),
                       next_before = states_.ahead(t - 2, steps)](int line) ASSAY_INLINED {
      prefetch_line<kInputs>(next_a, line);
      prefetch_line<kPlanes>(next_gamma, line);
      prefetch_line<kPlanes>(next_before, line);
      parcel_a.send_line(line);
      if constexpr (kForm != Form::controlled) parcel_c.send_line(line);
    };
    constexpr int kTicks =
        kPieces<kInputs> + kPieces<kPlanes> + (kForm == Form::general ? 5 : 3) * N * N;
    Traffic<Staging<kPlanes>::kLines, kTicks, decltype(move)> traffic(move);
    const auto tick = [&](int) ASSAY_INLINED { traffic.tick(); };

    Matrix<N> a;
    Matrix<N> lambda;
    Matrix<N> before;
    Matrix<N> y;
    Matrix<N> grad_a;
    Vector z[kInputs];
    load_all<kInputs>(a_rows, kForm == Form::controlled ? z : a.planes, traffic);
    Channel<N> channel;
    if constexpr (kForm == Form::controlled) {
      channel.set(z);
      channel.get_a(a);
    }
    load_all<kPlanes>(gamma_rows, lambda.planes, traffic);
    add_carried(lambda);
    multiply<kPlain>(lambda, a, y, [&](int i) ASSAY_INLINED {
      traffic.tick();
      if (i % 2 == 0) load_piece<kPlanes>(before_rows, i / 2, before.planes);
    });
    const auto store_grad_c = [&](int i) ASSAY_INLINED {
      traffic.tick();
      if (kForm != Form::controlled && i % 2 == 0) {
        store_piece<kPlanes>(lambda.planes, i / 2, grad_c_rows);
      }
    };
    if constexpr (kForm == Form::general) {
      Matrix<N> w;
      multiply<kAdjointLeft>(lambda, a, w, store_grad_c);
      multiply<kAdjointRight>(y, before, grad_a, tick);
      multiply<kAccumulate>(w, before, grad_a, tick);
    } else {
      if (t == 0) before.symmetrize();
      multiply<kTwice>(y, before, grad_a, store_grad_c);
    }
    if constexpr (kForm == Form::controlled) channel.backward(a, grad_a, lambda, z);
    multiply<kAdjointLeft | kResult>(a, y, carried_, [&](int i) ASSAY_INLINED {
      traffic.tick();
      if (i % 2 != 0) return;
      store_piece<kInputs>(kForm == Form::controlled ? z : grad_a.planes, i / 2, grad_a_rows);
    });
    traffic.finish();
    grad_a_.close(t, grad_a_rows);
    grad_c_.close(t, grad_c_rows);
  }

  void finish(const Backward& job, const Chains& chains, Index first) const {
    if (job.grad_carry) Writer<kPlanes>(job.grad_carry, chains, first).store(carried_.planes, 0);
    if (job.product) Writer<kPlanes>(job.product, chains, first).store(product_.planes, 0);
  }

 private:
  HWY_INLINE void add_carried(Matrix<N>& gamma) const {
    if constexpr (kForm != Form::general) gamma.symmetrize();
#pragma GCC unroll 32
    for (int i = 0; i < kPlanes; ++i) gamma.planes[i] = gamma.planes[i] + carried_.planes[i];
  }

  HWY_NOINLINE void compose(Index t) {
    Matrix<N> a;
    Matrix<N> lambda;
    Matrix<N> y;
    a_.load(t, a.planes);
    if constexpr (kForm == Form::controlled) Channel<N>(a.planes).get_a(a);
    grad_states_.load(t, lambda.planes);
    add_carried(lambda);
    multiply<kPlain>(lambda, a, y);
    multiply<kAdjointLeft>(a, y, carried_);
    multiply<kAdjointLeft>(a, product_, y);
    product_ = y;
  }

  Matrix<N> carried_;
  Matrix<N> product_;
  Reader<kInputs> a_;
  Reader<kPlanes> carry_;
  Reader<kPlanes> states_;
  Reader<kPlanes> grad_states_;
  Writer<kInputs> grad_a_;
  Writer<kPlanes> grad_c_;
  bool past_cache_;
};

void backward(const Backward& job, const Chains& chains, const Threads& threads) {
#if HWY_TARGET <= HWY_AVX3
  if (fours::suit(job, chains)) return fours::sweep(job, chains, threads);
#endif
  run_form<BackwardGroup>(job, chains, threads);
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::density::cpu {

HWY_EXPORT(backward);

void sweep(const Backward& job, const Chains& chains, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(backward)(job, chains, threads);
}

}  // namespace assay::density::cpu
#endif
