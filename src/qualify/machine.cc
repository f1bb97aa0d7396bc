#include "qualify/machine.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include "assay/core/execution.h"
#include "core/os/machine.h"
#include "core/simd_targets.h"

namespace assay::qualify {

Index cache_bytes() {
  constexpr Index kAssumed = Index{64} << 20;
  static const Index kReported = os::last_cache_bytes();
  return kReported > 0 ? kReported : kAssumed;
}

std::map<std::string, std::string> describe_machine() {
  static const std::string kProcessor = os::processor_name();
  return {{"processor", kProcessor},
          {"cores", std::to_string(count_threads({}))},
          {"simd", hwy::TargetName(simd_targets().front())},
          {"cache", fmt::format("{:g} MiB", static_cast<double>(cache_bytes()) / (1 << 20))},
          {"system", os::system_name()}};
}

}  // namespace assay::qualify
