// Shares the chains of a sweep among the threads.
#if defined(ASSAY_DENSITY_TASKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSITY_TASKS_INL_H_
#undef ASSAY_DENSITY_TASKS_INL_H_
#else
#define ASSAY_DENSITY_TASKS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "core/numbers.h"
#include "density/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

// A task takes this many chains through each step together, so that it reads long runs.
inline constexpr Index kTaskChains = kLanes > 1 ? 64 : 16;

// Calls task(first, count) for runs of chains. Chains do not interact, so the split changes no
// bits.
template <typename Task>
void share_chains(const Chains& chains, const Threads& all, const Task& task) {
  constexpr Index kStepsPerThread = 2048;
  const Threads threads = all.at_most(chains.count() * chains.steps / kStepsPerThread);
  const Index share = chains.count() / threads.count() / kLanes * kLanes;
  const Index each = std::clamp<Index>(share, kLanes, kTaskChains);
  threads.for_each(divide_up(chains.count(), each), [&](Index i, int) {
    task(i * each, std::min(each, chains.count() - i * each));
  });
}

// A Group holds one vector of chains. It starts, takes every step, and finishes.
template <typename Group, typename Job>
void run_task(const Job& job, const Chains& chains, Index first, Index count) {
  Group groups[kTaskChains / kLanes];
  typename Group::Outboxes outboxes;
  const Index used = divide_up(count, kLanes);
  for (Index i = 0; i < used; ++i) groups[i].start(job, chains, first + i * kLanes);
  for (Index t = 0; t < chains.steps; ++t) {
    for (Index i = 0; i < used; ++i) groups[i].step(job, t, chains.steps, outboxes);
  }
  for (Index i = 0; i < used; ++i) groups[i].finish(job, chains, first + i * kLanes);
  outboxes.flush();
  hwy::FlushStream();
}

template <typename Group, typename Job>
void run(const Job& job, const Chains& chains, const Threads& threads) {
  share_chains(chains, threads,
               [&](Index first, Index count) { run_task<Group>(job, chains, first, count); });
}

template <template <int> class Group, typename Job>
void run_levels(const Job& job, const Chains& chains, const Threads& threads) {
  if (chains.levels == 2) return run<Group<2>>(job, chains, threads);
  if (chains.levels == 3) return run<Group<3>>(job, chains, threads);
  run<Group<4>>(job, chains, threads);
}

template <template <int, Form> class Group, Form kForm>
struct InForm {
  template <int N>
  using Type = Group<N, kForm>;
};

template <template <int, Form> class Group, typename Job>
void run_form(const Job& job, const Chains& chains, const Threads& threads) {
  switch (job.form) {
    case Form::general:
      return run_levels<InForm<Group, Form::general>::template Type>(job, chains, threads);
    case Form::hermitian:
      return run_levels<InForm<Group, Form::hermitian>::template Type>(job, chains, threads);
    case Form::controlled:
      return run_levels<InForm<Group, Form::controlled>::template Type>(job, chains, threads);
  }
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
