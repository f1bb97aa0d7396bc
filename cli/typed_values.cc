#include "typed_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/reject.h"
#include "core/text.h"

namespace assay::cli {
namespace {

std::string_view placeholder_of(const Field& field) {
  const std::string_view usage = field.about.usage;
  const std::size_t space = usage.find(' ');
  return space == std::string_view::npos ? "" : usage.substr(space + 1);
}

char lower_case(char letter) {
  return static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
}

// Powers of 1024, as in `free -h`.
std::optional<Index> parse_bytes(std::string text) {
  std::ranges::transform(text, text.begin(), lower_case);
  if (text.ends_with('b')) text.resize(text.size() - (text.ends_with("ib") ? 2 : 1));
  const std::size_t prefix =
      text.empty() ? std::string::npos : std::string_view("kmgt").find(text.back());
  if (prefix != std::string::npos) text.pop_back();
  const double unit = prefix == std::string::npos ? 1 : std::pow(1024.0, prefix + 1);
  const double bytes = parse_number<double>(text).value_or(0) * unit;
  if (!(bytes >= 1 && bytes < 1e18)) return std::nullopt;
  return static_cast<Index>(bytes);
}

std::optional<double> parse_share(std::string_view text) {
  const bool percent = text.ends_with('%');
  const auto value = parse_number<double>(text.substr(0, text.size() - (percent ? 1 : 0)));
  if (!value || (!percent && *value >= 1)) return std::nullopt;
  return percent ? *value / 100 : *value;
}

template <typename Number>
std::optional<std::vector<Number>> parse_list(std::string text, std::size_t length) {
  if (std::is_integral_v<Number> && length == 2)  // a shape, such as 256x256
    std::ranges::replace_if(
        text, [](char letter) { return lower_case(letter) == 'x'; }, ',');
  std::vector<Number> values;
  for (const std::string_view item : split_at(text, ',')) {
    const auto value = parse_number<Number>(item);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (length > 0 && values.size() != length) return std::nullopt;
  return values;
}

NamedNumbers parse_assignments(std::string_view option, const std::vector<std::string>& lists) {
  std::map<std::string, double> values;
  for (const std::string& list : lists) {
    for (const std::string_view item : split_at(list, ',')) {
      if (item.empty()) continue;
      const std::vector<std::string_view> sides = split_at(item, '=');
      const auto value = parse_number<double>(sides.back());
      if (sides.size() != 2 || !value)
        reject("{} takes NAME=VALUE, such as C10_nm=-50, not '{}'.", option, list);
      if (!values.emplace(sides[0], *value).second) reject("{} is given twice.", sides[0]);
    }
  }
  return {values.begin(), values.end()};
}

std::string describe_list(const Field& field, std::string_view items) {
  if (field.length == 0) return fmt::format("one or more {} joined by commas", items);
  return fmt::format("{} {}, as {}", field.length, items, placeholder_of(field));
}

}  // namespace

bool is_repeatable(const Field& field) {
  return field.kind == ValueKind::texts || field.kind == ValueKind::named;
}

Value parse_typed(const Field& field, std::string_view option,
                  const std::vector<std::string>& typed) {
  const std::string& text = typed.back();
  const auto require = [&](const auto& value, std::string_view expected) -> Value {
    if (!value) reject("{} takes {}, not '{}'.", option, expected, text);
    return *value;
  };
  if (!text.empty() && text == field.about.automatic) return {};
  switch (field.kind) {
    case ValueKind::flag:
      return require(text == "yes" || text == "no" ? std::optional(text == "yes") : std::nullopt,
                     field.about.automatic.empty() ? "yes or no" : "yes, no or auto");
    case ValueKind::whole:
      if (field.about.unit == "bytes") return require(parse_bytes(text), "a size such as 2G");
      return require(parse_number<Index>(text), "a whole number");
    case ValueKind::number:
      if (field.about.unit == "share")
        return require(parse_share(text), "a share such as 2% or 0.02");
      return require(parse_number<double>(text), "a number");
    case ValueKind::wholes:
      return require(parse_list<Index>(text, field.length), describe_list(field, "whole numbers"));
    case ValueKind::numbers:
      return require(parse_list<double>(text, field.length), describe_list(field, "numbers"));
    case ValueKind::texts:
      return typed;
    case ValueKind::named:
      return parse_assignments(option, typed);
    default:
      return text;
  }
}

std::string help_of(const Field& field) {
  std::string help(field.about.meaning);
  const Value usual = field.get();
  if (usual == Value(true) && placeholder_of(field).empty())
    return fmt::format("Do not {}{}", lower_case(help[0]), help.substr(1));
  if (is_repeatable(field)) return help + "; may be repeated";
  std::string shown;
  if (const auto* whole = std::get_if<Index>(&usual)) shown = fmt::format("{}", *whole);
  if (const auto* number = std::get_if<double>(&usual)) shown = fmt::format("{}", *number);
  if (const auto* text = std::get_if<std::string>(&usual)) shown = *text;
  if (const auto* shape = std::get_if<std::vector<Index>>(&usual))
    shown = fmt::format("{}", fmt::join(*shape, "x"));
  return shown.empty() || shown == "0" ? help : fmt::format("{} (default: {})", help, shown);
}

}  // namespace assay::cli
