#include "assay/core/execution.h"

#include "core/reject.h"

namespace assay {

Device parse_device(std::string_view name) {
  if (name == "auto") return Device::automatic;
  if (name == "cpu") return Device::cpu;
  if (name == "cuda") return Device::cuda;
  if (name == "reference") return Device::reference;
  reject("The device must be auto, cpu, cuda or reference, not '{}'.", name);
}

}  // namespace assay
