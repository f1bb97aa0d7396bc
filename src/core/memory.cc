#include "core/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "core/reject.h"

namespace assay {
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

// Page cache counts against a control group but is given up on demand, so it is left out.
Index free_in_control_groups() {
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

std::string describe_bytes(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6)
                     : fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace

Index available_memory() {
  const auto kilobytes = read_number("/proc/meminfo", "MemAvailable:");
  return std::min(
      {kilobytes ? 1024 * *kilobytes : kUnlimited, free_in_control_groups(), free_address_space()});
}

void require_memory(std::string_view purpose, double bytes, Index limit) {
  if (bytes > static_cast<double>(limit)) {
    reject("Not enough memory: {} needs about {}, and {} is available.", purpose,
           describe_bytes(bytes), describe_bytes(static_cast<double>(std::max<Index>(limit, 0))));
  }
}

void* allocate_aligned(Index bytes) {
  constexpr Index kHugePage = Index{2} << 20;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : 64, std::max<Index>(bytes, 1)) != 0) {
    throw std::bad_alloc();
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace assay
