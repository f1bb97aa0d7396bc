#include "core/os/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

namespace assay::os {

namespace fs = std::filesystem;

// ARM's kernel gives only the codes of the maker and the part.
std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string maker;
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    std::string value = line.substr(colon + 2);
    if (line.starts_with("model name")) return value;
    if (line.starts_with("CPU implementer")) maker = value;
    if (line.starts_with("CPU part")) return fmt::format("ARM maker {}, part {}", maker, value);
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

}  // namespace assay::os
