#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace assay {

std::string_view trimmed(std::string_view text);

// The trimmed parts between separators. There is always at least one.
std::vector<std::string_view> split_at(std::string_view text, char separator);

// The whole of `text` as a decimal number, in any locale. A plus sign and space around it are
// allowed. Nothing if it is not one, or does not fit. Number is double, or int or a wider integer.
template <typename Number>
std::optional<Number> parse_number(std::string_view text);

}  // namespace assay
