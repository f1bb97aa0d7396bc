#pragma once

#include <string>
#include <string_view>

#include "assay/core/array.h"

namespace assay::qualify {

// How close an output must be to the baseline's. Under every kind, a NaN or an infinity must stand
// where the baseline has one, and opaque bytes must be equal.
struct Gate {
  enum class Kind {
    bitwise,
    ulp,        // floats at most `ulp` representable values apart, and integers equal
    tolerance,  // |error| <= atol + rtol |expected| + of_largest max |expected|, for each element
    l2          // the error's norm at most `l2` times the baseline's
  };

  Kind kind = Kind::bitwise;
  double ulp = 0;
  double atol = 0;
  double rtol = 0;
  double of_largest = 0;
  double l2 = 0;

  [[nodiscard]] std::string text() const;
};

// Accepts "bitwise", "ulp=N", "l2=X", or any of "atol=A", "rtol=R" and "of_largest=S" joined by
// commas.
Gate parse_gate(std::string_view text);

struct Check {
  std::string output;
  std::string gate;
  bool passed = false;
  double used = 0;  // the worst error over what the gate allows; infinite if it allows none
  Index elements = 0;
  Index failures = 0;
  Index shared_nans = 0;  // NaNs that both sides have, which prove nothing
  std::string detail;     // why it failed
};

// Only `tolerance` and `l2` allow the two types to differ.
Check apply_gate(const Gate& gate, const Array& expected, const Array& actual);

}  // namespace assay::qualify
