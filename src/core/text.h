#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

std::string_view trimmed(std::string_view text);

// These two change the letters of ASCII alone.
std::string lower_case(std::string_view text);
bool equal_in_any_case(std::string_view one, std::string_view other);

// The trimmed parts between separators. There is always at least one.
std::vector<std::string_view> split_at(std::string_view text, char separator);

// The whole of `text` as a decimal number, in any locale. A plus sign and space around it are
// allowed. Nothing if it is not one, or does not fit. Number is double, or int or a wider integer.
template <typename Number>
std::optional<Number> parse_number(std::string_view text);

// Removes a decimal number from the start of `text`, if there is one that fits.
std::optional<double> take_number(std::string_view& text);

}  // namespace assay
