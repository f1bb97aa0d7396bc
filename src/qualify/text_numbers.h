#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay::qualify {

struct SplitText {
  std::string words;  // with a NUL for each number, and without the spaces that align them
  std::vector<double> numbers;
};

// Digits within a name, as in "x1", are no number. Nor is "001", which may follow a decimal comma.
SplitText take_numbers(std::string_view text);

}  // namespace assay::qualify
