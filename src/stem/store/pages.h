#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>

#include "core/memory.h"

namespace assay::stem {

// Uninitialised values that, if they are many, go back to the system as soon as they are freed. The
// allocator would keep them, with gaps between, and both would count against the memory limit.
template <typename T>
std::shared_ptr<T[]> allocate_pages(Index count) {
  constexpr Index kFewestBytes = 1 << 17;
  const Index bytes = count * Index{sizeof(T)};
  if (bytes < kFewestBytes) return {static_cast<T*>(allocate_aligned(bytes)), std::free};
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<T*>(memory), [bytes](T* values) { munmap(values, bytes); }};
}

}  // namespace assay::stem
