#include "gpu/queue.h"

#include <atomic>
#include <mutex>
#include <set>

#include "core/reject.h"
#include "gpu/kernels.h"

namespace assay::gpu {
namespace {

std::atomic<Runtime*> stand_in = nullptr;

Runtime& find_runtime() {
  Runtime* const other = stand_in;
  return other != nullptr ? *other : cuda_runtime();
}

}  // namespace

void stand_in_for_cuda(Runtime* runtime) { stand_in = runtime; }

Queue::Queue(const Gpu& where)
    : runtime_(find_runtime()), where_(where), previous_(runtime_.current()) {
  if (where_.index < 0) where_.index = previous_;
  if (where_.index != previous_) runtime_.select(where_.index);
  check_once();
}

Queue::~Queue() {
  try {
    if (where_.index != previous_) runtime_.select(previous_);
  } catch (const std::exception&) {
    return;  // the GPU has failed, and the next call will say so
  }
}

void Queue::check_once() const {
  static std::mutex mutex;
  static std::set<std::pair<const Runtime*, int>> checked;
  const std::lock_guard lock(mutex);
  if (checked.contains({&runtime_, where_.index})) return;
  float found = 0;
  runtime_.aside([&](Stream own) {
    const Probe probe{static_cast<float*>(runtime_.allocate(sizeof found, own))};
    runtime_.launch({typeid(Probe), find_entry<Kernels>(0), &probe, 1, Probe::kThreads}, own);
    runtime_.download(probe.result, sizeof found, &found, own);
    runtime_.release(probe.result, own);
  });
  double expected = 0;
  for (int i = 0; i < Probe::kThreads; ++i) expected += Probe::term(i);
  if (!(std::abs(found - expected) < 1e-6 * expected)) {
    throw std::runtime_error(fmt::format("The {} failed its first check: it gave {} for {}.",
                                         runtime_.name(), found, expected));
  }
  checked.emplace(&runtime_, where_.index);
}

void Queue::require_reachable(std::span<const Footprint> tensors) const {
  for (const auto& [name, begin, end] : tensors) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (begin != end && !runtime_.reaches(reinterpret_cast<const void*>(begin)))
      reject("{} must be in the memory of GPU {}.", name, where_.index);
  }
}

std::shared_ptr<void> Queue::allocate_bytes(Index bytes) const {
  return {
      runtime_.allocate(std::max<Index>(bytes, 1), stream()),
      [&runtime = runtime_, stream = stream()](void* memory) { runtime.release(memory, stream); }};
}

}  // namespace assay::gpu
