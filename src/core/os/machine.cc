#include "core/os/machine.h"

#include <fmt/format.h>
#include <sys/utsname.h>

namespace assay::os {

std::string system_name() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {}", system.sysname, system.release, system.machine);
}

}  // namespace assay::os
