#include "core/os/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>
#include <optional>
#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace assay::os {

std::optional<Index> read_number(const std::filesystem::path& path, std::string_view key) {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) {
  }
  Index value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

void* allocate_on_heap(Index bytes, Index alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<Index>(bytes, 1)) != 0) throw std::bad_alloc();
  return memory;
}

void* map_pages(Index bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  return pages;
}

void unmap_pages(void* pages, Index bytes) { munmap(pages, bytes); }

void prefer_huge_pages([[maybe_unused]] void* pages, [[maybe_unused]] Index bytes) {
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);
#endif
}

void offer_pages([[maybe_unused]] void* pages, [[maybe_unused]] Index bytes) {
#ifdef MADV_FREE
  madvise(pages, bytes, MADV_FREE);
#endif
}

void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Left alone, glibc raises this threshold to the largest block that has been freed.
void keep_no_large_blocks() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
#endif
}

}  // namespace assay::os
