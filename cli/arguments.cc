#include "arguments.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <sstream>

#include "assay/core/error.h"
#include "terminal.h"

namespace assay::cli {
namespace {

[[noreturn]] void malformed(std::string_view name, std::string_view expected,
                            std::string_view text) {
  throw InputError(fmt::format("{} takes {}, not '{}'.", name, expected, text));
}

template <typename Number>
std::optional<Number> parse(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('+')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

template <typename Number>
std::array<Number, 2> parse_two(const std::string& name, std::string_view text,
                                std::string_view separators, std::string_view expected) {
  const std::size_t split = text.find_first_of(separators);
  const auto first = parse<Number>(text.substr(0, split));
  const auto second = parse<Number>(text.substr(split + 1));
  if (split == std::string_view::npos || !first || !second) malformed(name, expected, text);
  return {*first, *second};
}

template <typename Number>
std::vector<Number> parse_list(const std::string& name, const std::string& text,
                               std::string_view expected) {
  std::vector<Number> values;
  std::istringstream items(text + ",");
  for (std::string item; std::getline(items, item, ',');) {
    const auto value = parse<Number>(item);
    if (!value) malformed(name, expected, text);
    values.push_back(*value);
  }
  return values;
}

// Powers of 1024, as in `free -h`.
Index parse_bytes(const std::string& text) {
  std::string lower = text;
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (lower.ends_with('b')) lower.resize(lower.size() - (lower.ends_with("ib") ? 2 : 1));
  const std::size_t prefix =
      lower.empty() ? std::string::npos : std::string_view("kmgt").find(lower.back());
  if (prefix != std::string::npos) lower.pop_back();
  const double unit = prefix == std::string::npos ? 1 : std::pow(1024.0, prefix + 1);
  const double bytes = parse<double>(lower).value_or(0) * unit;
  if (!(bytes >= 1 && bytes < 1e18)) malformed("--memory", "a size such as 2G", text);
  return static_cast<Index>(bytes);
}

}  // namespace

std::string Arguments::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? typed_.at(name).back() : otherwise;
}

std::optional<double> Arguments::number(const std::string& name) const {
  const auto value = parse<double>(text(name));
  if (has(name) && !value) malformed(name, "a number", text(name));
  return value;
}

std::optional<int> Arguments::whole(const std::string& name) const {
  const auto value = parse<int>(text(name));
  if (has(name) && !value) malformed(name, "a whole number", text(name));
  return value;
}

std::optional<double> Arguments::fraction(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const std::string typed = text(name);
  const bool percent = typed.ends_with('%');
  const auto value = parse<double>(typed.substr(0, typed.size() - (percent ? 1 : 0)));
  if (!value || (!percent && *value >= 1)) malformed(name, "a share such as 2% or 0.02", typed);
  return percent ? *value / 100 : *value;
}

std::vector<Index> Arguments::wholes(const std::string& name) const {
  if (!has(name)) return {};
  return parse_list<Index>(name, text(name), "whole numbers joined by commas");
}

std::vector<double> Arguments::numbers(const std::string& name) const {
  if (!has(name)) return {};
  return parse_list<double>(name, text(name), "a number, or several joined by commas");
}

std::optional<bool> Arguments::yes_or_no(const std::string& name) const {
  const std::string answer = text(name, "auto");
  if (answer == "auto") return std::nullopt;
  if (answer != "yes" && answer != "no") malformed(name, "yes, no or auto", answer);
  return answer == "yes";
}

std::optional<Shape> Arguments::shape(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const auto [rows, columns] =
      parse_two<Index>(name, text(name), "xX,", "ROWSxCOLS, such as 256x256");
  return Shape{rows, columns};
}

std::optional<std::array<double, 2>> Arguments::pair(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return parse_two<double>(name, text(name), ",", "two numbers joined by a comma");
}

std::map<std::string, double> Arguments::assignments(const std::string& name) const {
  std::map<std::string, double> values;
  for (const std::string& list : typed_.at(name)) {
    std::istringstream items(list);
    for (std::string item; std::getline(items >> std::ws, item, ',');) {
      const std::size_t split = item.find('=');
      const auto value = parse<double>(std::string_view(item).substr(split + 1));
      if (split == std::string::npos || !value)
        malformed(name, "NAME=VALUE, such as C10_nm=-50", list);
      const std::string key = item.substr(0, item.find_first_of(" ="));
      if (!values.emplace(key, *value).second)
        throw InputError(fmt::format("{} is given twice.", key));
    }
  }
  return values;
}

Execution Arguments::execution() const {
  Execution execution;
  execution.threads = whole("--threads").value_or(0);
  if (has("--memory")) execution.memory_bytes = parse_bytes(text("--memory"));
  execution.progress = show_progress;
  return execution;
}

}  // namespace assay::cli
