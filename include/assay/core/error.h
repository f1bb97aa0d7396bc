#pragma once

#include <stdexcept>

namespace assay {

// The caller can mend this: a bad file, argument or destination, or a job too big for memory.
// The message is one sentence that names the cause.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

}  // namespace assay
