#include "core/os/machine.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

namespace assay::os {

namespace fs = std::filesystem;

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

// sysconf reports the host's whole cache to a virtual machine, so this asks the kernel.
Index last_cache_bytes() {
  std::map<std::string, Index> by_sharers;
  for (int cpu = 0;; ++cpu) {
    std::error_code absent;
    const fs::directory_iterator levels(fmt::format("/sys/devices/system/cpu/cpu{}/cache", cpu),
                                        absent);
    if (absent) break;
    std::pair<Index, std::string> largest;
    for (const fs::path& level : levels) {
      std::pair<Index, std::string> cache;
      std::ifstream(level / "size") >> cache.first;
      std::ifstream(level / "shared_cpu_list") >> cache.second;
      largest = std::max(largest, cache);
    }
    by_sharers[largest.second] = largest.first * 1024;
  }
  Index total = 0;
  for (const auto& [sharers, bytes] : by_sharers) total += bytes;
  return total;
}

std::string system_name() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {}", system.sysname, system.release, system.machine);
}

}  // namespace assay::os
