#include <fmt/format.h>
#include <sys/sysctl.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/os/machine.h"

namespace assay::os {
namespace {

// 0 if there is none. A number of four bytes fills the low half.
Index kernel_number(const std::string& name) {
  std::int64_t value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

std::string processor_name() {
  std::array<char, 256> name{};
  std::size_t size = name.size() - 1;
  return sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) == 0 ? name.data()
                                                                                       : "unknown";
}

// Apple silicon reports no third level, and has a second for each cluster of each kind of core.
Index last_cache_bytes() {
  Index total = 0;
  for (Index kind = 0; kind < kernel_number("hw.nperflevels"); ++kind) {
    const auto fact = [&](const char* name) {
      return kernel_number(fmt::format("hw.perflevel{}.{}", kind, name));
    };
    total += fact("l2cachesize") * fact("logicalcpu") / std::max<Index>(fact("cpusperl2"), 1);
  }
  return std::max(total, kernel_number("hw.l3cachesize"));
}

}  // namespace assay::os
