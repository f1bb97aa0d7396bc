#include "core/text.h"

#include <fast_float/fast_float.h>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

namespace assay {
namespace {

template <typename Number>
std::optional<Number> take(std::string_view& text) {
  Number value{};
  const char* const first = std::to_address(text.begin());
  const char* const last = first + text.size();
  const char* end = nullptr;
  if constexpr (std::is_integral_v<Number>) {
    const auto read = std::from_chars(first, last, value);
    if (read.ec != std::errc()) return std::nullopt;
    end = read.ptr;
  } else {
    // Apple's library has no from_chars for reals. Early versions of this one overflow silently.
    const auto read = fast_float::from_chars(first, last, value);
    end = read.ptr;
    if (read.ec == std::errc::invalid_argument || (std::isinf(value) && end[-1] <= '9'))
      return std::nullopt;
  }
  text.remove_prefix(end - first);
  return value;
}

}  // namespace

namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  return text.substr(std::min(text.size(), text.find_first_not_of(kSpace)));
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(text, lowered.begin(), lower);
  return lowered;
}

bool equal_in_any_case(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, {}, lower, lower);
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(trimmed(text.substr(0, end)));
  }
  return parts;
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::optional<Number> value = take<Number>(text);
  return text.empty() ? value : std::nullopt;
}

std::optional<double> take_number(std::string_view& text) { return take<double>(text); }

template std::optional<double> parse_number(std::string_view);
template std::optional<int> parse_number(std::string_view);
template std::optional<long> parse_number(std::string_view);
template std::optional<long long> parse_number(std::string_view);
template std::optional<unsigned> parse_number(std::string_view);
template std::optional<unsigned long> parse_number(std::string_view);
template std::optional<unsigned long long> parse_number(std::string_view);

}  // namespace assay
