#pragma once

#include "assay/io/load.h"
#include "core/fields.h"

namespace assay::io {

// Those that the user gives for the sake of the file.
inline Fields fields_of(LoadOptions& options) {
  return {declare(options.skip_frames,
                  {"skip_frames", "Leave out this many frames at the start of a stack",
                   "--skip-frames N"}),
          declare(options.detector_shape,
                  {"detector_shape", "The rows and columns of a frame in a plain .raw file",
                   "--detector-shape ROWSxCOLS"}),
          declare(options.element_type,
                  {"element_type", "The type of its values, such as uint16, float32 or >u2",
                   "--element-type,--dtype TYPE"})};
}

}  // namespace assay::io
