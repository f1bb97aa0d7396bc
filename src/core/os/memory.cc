#include "core/os/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <new>
#include <optional>
#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace assay::os {
namespace {

constexpr Index kUnlimited = std::numeric_limits<Index>::max();

// The number after `key` in a kernel table, or the file's first word if `key` is empty.
std::optional<Index> read_number(const std::filesystem::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) {
  }
  Index value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

}  // namespace

Index free_on_machine() {
  if (const auto kilobytes = read_number("/proc/meminfo", "MemAvailable:"))
    return 1024 * *kilobytes;
  const Index pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages * sysconf(_SC_PAGESIZE) : kUnlimited;
}

// Page cache counts against a control group but is given up on demand, so it is left out.
Index free_in_container() {
  const std::filesystem::path root = "/sys/fs/cgroup";
  Index free = kUnlimited;
  if (const auto limit = read_number(root / "memory/memory.limit_in_bytes")) {
    free = *limit - read_number(root / "memory/memory.stat", "total_rss").value_or(0);
  }
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      if (const auto limit = read_number(root / group / "memory.max")) {
        const Index used = read_number(root / group / "memory.stat", "anon").value_or(0);
        free = std::min(free, *limit - used);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return free;
}

Index free_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  return static_cast<Index>(limit.rlim_cur) -
         1024 * read_number("/proc/self/status", "VmSize:").value_or(0);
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

}  // namespace assay::os
