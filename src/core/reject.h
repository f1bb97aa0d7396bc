#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>
#include <utility>

#include "assay/core/error.h"

namespace assay {

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> sentence, Args&&... args) {
  throw InputError(fmt::format(sentence, std::forward<Args>(args)...));
}

// NaN is outside every range.
inline void require_range(std::string_view what, double value, double low, double high,
                          std::string_view unit = "") {
  if (!(value >= low && value <= high)) {
    reject("The {} must be between {:g} and {:g}{}{}, not {:g}.", what, low, high,
           unit.empty() ? "" : " ", unit, value);
  }
}

}  // namespace assay
