#include "qualify/machine.h"

#include <fmt/core.h>
#include <hwy/targets.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "assay/core/execution.h"

namespace assay::qualify {
namespace {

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
Index read_cache_bytes() {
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
  return total > 0 ? total : Index{64} << 20;
}

}  // namespace

Index cache_bytes() {
  static const Index kBytes = read_cache_bytes();
  return kBytes;
}

std::map<std::string, std::string> describe_machine() {
  static const std::string kProcessor = processor_name();
  utsname system{};
  uname(&system);
  return {{"processor", kProcessor},
          {"cores", std::to_string(count_threads({}))},
          {"simd", hwy::TargetName(hwy::SupportedAndGeneratedTargets().front())},
          {"cache", fmt::format("{:g} MiB", static_cast<double>(cache_bytes()) / (1 << 20))},
          {"system", fmt::format("{} {} {}", system.sysname, system.release, system.machine)}};
}

}  // namespace assay::qualify
