#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "core/os/memory.h"

namespace assay::os {

Index resident_bytes() { return 1024 * read_number("/proc/self/status", "VmRSS:").value_or(0); }

Index free_on_machine() {
  if (const auto kilobytes = read_number("/proc/meminfo", "MemAvailable:"))
    return 1024 * *kilobytes;
  const Index pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages * sysconf(_SC_PAGESIZE) : kUnlimited;
}

Index free_address_space() {
  const auto left = [](auto resource, std::string_view key) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
    return static_cast<Index>(limit.rlim_cur) -
           1024 * read_number("/proc/self/status", key).value_or(0);
  };
  return std::min(left(RLIMIT_AS, "VmSize:"), left(RLIMIT_DATA, "VmData:"));
}

}  // namespace assay::os
