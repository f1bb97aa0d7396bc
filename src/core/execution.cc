#include "assay/core/execution.h"

#include <array>

#include "core/reject.h"

namespace assay {

std::string_view name_of(Device device) {
  constexpr std::array kNames{"auto", "cpu", "cuda", "reference"};
  return kNames.at(static_cast<std::size_t>(device));
}

Device parse_device(std::string_view name) {
  for (const Device device : {Device::automatic, Device::cpu, Device::cuda, Device::reference}) {
    if (name == name_of(device)) return device;
  }
  reject("The device must be auto, cpu, cuda or reference, not '{}'.", name);
}

}  // namespace assay
