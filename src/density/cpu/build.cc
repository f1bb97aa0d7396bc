#include "density/cpu/sweeps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "density/cpu/build.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "density/cpu/channel-inl.h"
#include "density/cpu/tasks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

struct NoOutboxes {
  void flush() {}
};

template <int N>
class BuildGroup {
 public:
  using Outboxes = NoOutboxes;

  void start(const Build& job, const Chains& chains, Index first) {
    controls_ = {job.controls, chains, first};
    a_ = {job.a, chains, first};
    c_ = {job.c, chains, first};
  }

  void step(const Build&, Index t, Index, Outboxes&) const {
    Vector z[count_controls(N)];
    Matrix<N> matrix;
    controls_.load(t, z);
    const Channel<N> channel(z);
    channel.get_a(matrix);
    a_.store(matrix.planes, t);
    channel.get_c(matrix);
    c_.store(matrix.planes, t);
  }

  void finish(const Build&, const Chains&, Index) const {}

 private:
  Reader<count_controls(N)> controls_;
  Writer<Matrix<N>::kPlanes> a_;
  Writer<Matrix<N>::kPlanes> c_;
};

template <int N>
class BuildBackwardGroup {
 public:
  using Outboxes = NoOutboxes;

  void start(const BuildBackward& job, const Chains& chains, Index first) {
    controls_ = {job.controls, chains, first};
    grad_a_ = {job.grad_a, chains, first};
    grad_c_ = {job.grad_c, chains, first};
    grad_controls_ = {job.grad_controls, chains, first};
  }

  void step(const BuildBackward&, Index t, Index, Outboxes&) const {
    Vector z[count_controls(N)];
    Matrix<N> a;
    Matrix<N> grad_a;
    Matrix<N> grad_c;
    controls_.load(t, z);
    grad_a_.load(t, grad_a.planes);
    grad_c_.load(t, grad_c.planes);
    grad_c.symmetrize();
    const Channel<N> channel(z);
    channel.get_a(a);
    channel.backward(a, grad_a, grad_c, z);
    grad_controls_.store(z, t);
  }

  void finish(const BuildBackward&, const Chains&, Index) const {}

 private:
  Reader<count_controls(N)> controls_;
  Reader<Matrix<N>::kPlanes> grad_a_;
  Reader<Matrix<N>::kPlanes> grad_c_;
  Writer<count_controls(N)> grad_controls_;
};

void build(const Build& job, const Chains& chains, const Threads& threads) {
  run_levels<BuildGroup>(job, chains, threads);
}

void build_backward(const BuildBackward& job, const Chains& chains, const Threads& threads) {
  run_levels<BuildBackwardGroup>(job, chains, threads);
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::density::cpu {

HWY_EXPORT(build);
HWY_EXPORT(build_backward);

void sweep(const Build& job, const Chains& chains, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(build)(job, chains, threads);
}

void sweep(const BuildBackward& job, const Chains& chains, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(build_backward)(job, chains, threads);
}

}  // namespace assay::density::cpu
#endif
