#include "assay/io/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/reject.h"
#include "core/text.h"
#include "io/tables/layout.h"

namespace assay::io {
namespace {

bool has_header(const Table& table) {
  return std::ranges::any_of(table.columns, [](const auto& own) { return !own.name.empty(); });
}

bool counts_rows(const Image<double>& values, Index column) {
  for (Index row = 0; row < values.shape.rows; ++row) {
    if (values(row, column) != values(0, column) + static_cast<double>(row)) return false;
  }
  return values(0, column) == 0 || values(0, column) == 1;
}

// What ends a name such as "onset (ms)" or "onset_ms".
std::string_view unit_ending(std::string_view name) {
  if (name.ends_with(')') || name.ends_with(']')) name.remove_suffix(1);
  const std::size_t start = name.find_last_of("([_ /.");
  return start == std::string_view::npos ? "" : name.substr(start + 1);
}

}  // namespace

std::optional<double> seconds_in(std::string_view unit) {
  static const std::map<std::string, double> kSeconds{{"ns", 1e-9},
                                                      {"us", 1e-6},
                                                      {"µs", 1e-6},
                                                      {"μs", 1e-6},
                                                      {"microseconds", 1e-6},
                                                      {"ms", 1e-3},
                                                      {"msec", 1e-3},
                                                      {"milliseconds", 1e-3},
                                                      {"s", 1},
                                                      {"sec", 1},
                                                      {"secs", 1},
                                                      {"seconds", 1},
                                                      {"min", 60},
                                                      {"minutes", 60},
                                                      {"h", 3600},
                                                      {"hours", 3600}};
  const auto found = kSeconds.find(lower_case(unit));
  return found == kSeconds.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Index> Table::find(const std::string& name) const {
  for (const bool exactly : {true, false}) {
    std::optional<Index> found;
    for (Index c = 0; c < std::ssize(columns); ++c) {
      const std::string& own = columns[c].name;
      if (exactly ? own != name : !equal_in_any_case(own, name)) continue;
      if (found) reject("{} has two columns named '{}'.", source, name);
      found = c;
    }
    if (found) return found;
  }
  const Index number = parse_number<Index>(name).value_or(0);
  return number >= 1 && number <= std::ssize(columns) ? std::optional(number - 1) : std::nullopt;
}

Index Table::require(const std::string& name) const {
  constexpr std::size_t kMostListed = 12;
  if (const auto found = find(name)) return *found;
  std::vector<std::string> names;
  for (std::size_t c = 0; c < std::min(columns.size(), kMostListed); ++c)
    names.push_back(columns[c].name.empty() ? std::to_string(c + 1) : columns[c].name);
  reject("{} has no column '{}'. Its columns are {}{}.", source, name, fmt::join(names, ", "),
         columns.size() > kMostListed ? " and more" : "");
}

std::optional<Index> Table::time_column() const {
  if (const auto plain = find("time")) return plain;
  for (Index c = 0; c < std::ssize(columns); ++c) {
    if (unit_of_time_name(columns[c].name)) return c;
  }
  return std::nullopt;
}

std::optional<Index> Table::row_numbers() const {
  if (!has_header(*this) || !columns[0].name.empty()) return std::nullopt;
  for (Index row = 0; row < values.shape.rows; ++row) {
    if (values(row, 0) != std::floor(values(row, 0))) return std::nullopt;
  }
  return 0;
}

std::vector<Index> Table::data_columns() const {
  const bool named = has_header(*this);
  const bool numbered = row_numbers() && (time_column() || counts_rows(values, 0));
  std::vector<Index> chosen;
  for (Index c = numbered ? 1 : 0; c < std::ssize(columns); ++c) {
    if (columns[c].has_numbers || (!named && !chosen.empty() && columns[c].is_empty()))
      chosen.push_back(c);
  }
  while (!chosen.empty() && columns[chosen.back()].is_empty()) chosen.pop_back();
  return chosen;
}

void Table::require_numbers(std::span<const Index> chosen) const {
  for (const Index c : chosen) {
    if (!columns.at(c).fault.empty())
      reject("In {} of {}, {}, which is not a number.", describe_column(c), source,
             columns[c].fault);
  }
}

Image<double> Table::select(std::span<const Index> chosen) const {
  require_numbers(chosen);
  Image<double> selected({values.shape.rows, std::ssize(chosen)});
  for (Index row = 0; row < values.shape.rows; ++row) {
    for (Index j = 0; j < std::ssize(chosen); ++j) selected(row, j) = values(row, chosen[j]);
  }
  return selected;
}

std::vector<double> Table::seconds(Index column) const {
  std::vector<double> times = select({&column, 1}).values;
  const Column& own = columns[column];
  const std::string unit =
      !own.unit.empty() ? own.unit
                        : unit_of_time_name(own.name).value_or(std::string(unit_ending(own.name)));
  if (!own.unit.empty() && !seconds_in(unit))
    reject("The times of {} are in '{}', which is no known unit of time.", source, unit);
  const double factor = seconds_in(unit).value_or(1);
  // Dividing gives 0.7 for 700 ms, as the same time typed in seconds would be.
  for (double& time : times) time = factor < 1 ? time / std::round(1 / factor) : time * factor;
  return times;
}

std::string Table::describe_column(Index column) const {
  const std::string& name = columns.at(column).name;
  return name.empty() ? fmt::format("column {}", column + 1) : fmt::format("column '{}'", name);
}

std::string Table::describe_row(Index row) const {
  return lines.empty() ? fmt::format("row {}", row + 1) : fmt::format("line {}", lines.at(row));
}

}  // namespace assay::io
