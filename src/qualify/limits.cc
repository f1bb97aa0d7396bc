#include "assay/qualify/limits.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "core/context.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "core/threads.h"
#include "qualify/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "qualify/limits.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::qualify::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Twelve chains hide a latency of six cycles on two units, and fit in sixteen registers.
template <typename T>
double spin_multiply_adds(Index steps, double factor, double& result) {
  constexpr int kChains = 12;
  const hn::ScalableTag<T> d;
  const auto scale = hn::Set(d, static_cast<T>(factor));
  const auto offset = hn::Set(d, static_cast<T>(1 - factor));
  hn::Vec<decltype(d)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Iota(d, static_cast<T>(i));
  for (Index step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (auto& chain : chains) chain = hn::MulAdd(chain, scale, offset);
  }
  auto sum = hn::Zero(d);
#pragma GCC unroll 12
  for (const auto& chain : chains) sum = sum + chain;
  result = hn::GetLane(hn::SumOfLanes(d, sum));
  return 2.0 * kChains * static_cast<double>(steps * hn::Lanes(d));
}

// Returns the number of operations.
double multiply_adds(bool single, Index steps, double factor, double& result) {
  return (single ? spin_multiply_adds<float> : spin_multiply_adds<double>)(steps, factor, result);
}

// A streaming store spares reading the target's cache line first.
void copy_streaming(const float* from, Index count, float* to) {
  const hn::ScalableTag<float> d;
  for (Index i = 0; i < count; i += hn::Lanes(d)) hn::Stream(hn::Load(d, from + i), d, to + i);
  hwy::FlushStream();
}

}  // namespace assay::qualify::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::qualify {
namespace {

HWY_EXPORT(multiply_adds);
HWY_EXPORT(copy_streaming);

constexpr int kAttempts = 10;

// The highest rate of several attempts, in each of which task(i) returns the work that it did.
template <typename Task>
double best_rate(Context& context, Index tasks, const Task& task) {
  using std::chrono::steady_clock;
  double best = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::atomic<double> work = 0;
    const auto start = steady_clock::now();
    context.for_each(tasks, [&](Index i) { work += task(i); });
    best =
        std::max(best, work / std::chrono::duration<double>(steady_clock::now() - start).count());
  }
  return best;
}

double copy_rate(Context& context) {
  constexpr Index kChunk = Index{1} << 20;
  constexpr Index kChunkBytes = kChunk * sizeof(float);
  const Index chunks = std::max<Index>(4 * cache_bytes() / kChunkBytes, 64);
  require_memory("measuring the copy rate", 2.0 * static_cast<double>(chunks * kChunkBytes),
                 context.memory_limit());
  Buffer<float> from(chunks * kChunk);
  Buffer<float> to(chunks * kChunk);
  context.for_each(chunks, [&](Index i) { std::fill_n(&from[i * kChunk], kChunk, 1.0F); });
  const auto rate = [&](const auto& copy) {
    return best_rate(context, chunks, [&](Index i) {
      copy(&from[i * kChunk], kChunk, &to[i * kChunk]);
      return 2.0 * kChunkBytes;
    });
  };
  return std::max(
      rate([](const float* in, Index, float* out) { std::memcpy(out, in, kChunkBytes); }),
      rate([](const float* in, Index count, float* out) {
        HWY_DYNAMIC_DISPATCH(copy_streaming)(in, count, out);
      }));
}

double multiply_add_rate(Context& context, bool single) {
  return best_rate(context, Index{16} * context.threads(), [&](Index i) {
    double result = 0;
    return HWY_DYNAMIC_DISPATCH(multiply_adds)(single, 500000, 1 / static_cast<double>(i + 2),
                                               result);
  });
}

}  // namespace

Limits measure_limits(const Execution& execution) {
  Context context(execution);
  std::map<std::string, double> seconds;
  const Context::Stage stage(context, "limits", seconds);
  return {copy_rate(context), multiply_add_rate(context, true), multiply_add_rate(context, false),
          context.threads()};
}

void copy_past_cache(const void* from, void* to, std::int64_t bytes, const Execution& execution) {
  constexpr Index kChunk = Index{1} << 18;
  const Index count = bytes / Index{sizeof(float)};
  Threads(execution, "copy").for_each(divide_up(count, kChunk), [&](Index i, int) {
    HWY_DYNAMIC_DISPATCH(copy_streaming)
    (static_cast<const float*>(from) + i * kChunk, std::min(kChunk, count - i * kChunk),
     static_cast<float*>(to) + i * kChunk);
  });
}

Utilisation utilisation(const Limits& limits, const Demand& demand, double seconds) {
  const double copying = demand.bytes / limits.copy_bytes_per_s;
  const double computing =
      demand.float32_flops / limits.float32_flops + demand.float64_flops / limits.float64_flops;
  return {copying > computing ? "copy" : "FMA", std::max(copying, computing) / seconds};
}

}  // namespace assay::qualify
#endif
