#include "core/execution_fields.h"

namespace assay {

Fields resource_fields(Execution& execution) {
  return {declare(execution.threads,
                  {"threads", "Use at most this many threads; by default, one for each core",
                   "--threads N"}),
          declare(execution.memory_bytes,
                  {"memory_bytes", "Stay within this much memory; by default, what is free",
                   "--memory SIZE", "bytes"})};
}

Field device_field(Execution& execution) {
  return declare(execution.device, parse_device,
                 {"device", "The backend: auto, cpu, cuda, or reference, which is slow float64",
                  "--device NAME"});
}

}  // namespace assay
