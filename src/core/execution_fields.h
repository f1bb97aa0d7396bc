#pragma once

#include "assay/core/execution.h"
#include "core/fields.h"

namespace assay {

// The threads and the memory, which change no result.
Fields resource_fields(Execution& execution);

Field device_field(Execution& execution);

}  // namespace assay
