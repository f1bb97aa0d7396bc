#pragma once

#include <string>

#include "assay/core/array.h"

namespace assay {

// A fitted model in the form that an engine hands to `io` for saving.
struct Archive {
  std::string json;  // one object, in which {"array": NAME} stands for an entry of `arrays`
  Arrays arrays;     // float64 and uint8
};

}  // namespace assay
