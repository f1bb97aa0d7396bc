#include "io/tables/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/reject.h"
#include "core/text.h"

namespace assay::io {
namespace {

constexpr std::array<std::string_view, 7> kMissing{"", "na", "n/a", "#n/a", "nan", "null", "none"};
constexpr std::array<std::string_view, 8> kGroupMarks{",", ".",      " ",      "'",
                                                      "’", "\u00A0", "\u2009", "\u202F"};

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

std::size_t leading_digits(std::string_view text) {
  return std::min(text.size(), text.find_first_not_of("0123456789"));
}

// Such as "12 345 678,9". It may also be the doubtful "12,345".
std::optional<Number> parse_grouped(std::string_view text) {
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t first = leading_digits(text.substr(sign));
  if (first < 1 || first > 3 || text[sign] == '0') return std::nullopt;
  std::string_view rest = text.substr(sign + first);
  const auto* group =
      std::ranges::find_if(kGroupMarks, [&](auto mark) { return rest.starts_with(mark); });
  if (group == kGroupMarks.end()) return std::nullopt;
  std::string plain(text.substr(0, sign + first));
  for (; rest.starts_with(*group); rest.remove_prefix(3)) {
    rest.remove_prefix(group->size());
    if (leading_digits(rest) != 3) return std::nullopt;
    plain += rest.substr(0, 3);
  }
  const bool by_mark = *group == "," || *group == ".";
  char decimal = by_mark ? other_mark(group->front()) : '\0';
  if (!rest.empty()) {
    if (rest[0] != '.' && rest[0] != ',') return std::nullopt;
    decimal = rest[0];
    plain.append(".").append(rest.substr(1));
  }
  const auto value = parse_number<double>(plain);
  return value ? std::optional(Number{*value, decimal, false, by_mark}) : std::nullopt;
}

std::optional<Number> parse_plain(std::string_view text) {
  const std::size_t mark = text.find_first_of(".,");
  const char decimal = mark == std::string_view::npos ? '\0' : text[mark];
  const auto value = decimal == ',' ? parse_number<double>(std::string(text).replace(mark, 1, "."))
                                    : parse_number<double>(text);
  if (!value) return std::nullopt;
  return Number{*value, decimal, decimal != 0 && text.size() == mark + 4 && parse_grouped(text)};
}

}  // namespace

bool is_missing(std::string_view cell) {
  return std::ranges::any_of(kMissing, [&](auto word) { return equal_in_any_case(cell, word); });
}

std::optional<Number> parse_cell(std::string_view cell) {
  constexpr std::string_view kMinusSign = "\u2212";
  if (is_missing(cell)) return std::nullopt;
  std::string with_hyphen;
  if (cell.starts_with(kMinusSign))
    cell = with_hyphen.append("-").append(cell.substr(kMinusSign.size()));
  const auto plain = parse_plain(cell);
  return plain ? plain : parse_grouped(cell);
}

DecimalMarks::DecimalMarks(std::optional<char> given, char separator, std::size_t columns)
    : given_(given), separator_(separator), columns_(columns) {}

bool DecimalMarks::see(const Number& number, Index line, std::size_t column) {
  if (number.decimal == 0) {
    columns_[column].has_hundreds |= std::abs(number.value) >= 100 && std::abs(number.value) < 1000;
    return true;
  }
  Mark& mark = number.decimal == '.' ? point_ : comma_;
  if (mark.line == 0) mark.line = line;
  mark.certain |= !number.doubtful;
  has_groups_ |= number.has_groups;
  columns_[column].has_point |= number.decimal == '.';
  return number.doubtful || number.decimal == given_.value_or(number.decimal);
}

char DecimalMarks::thousands_mark(const std::string& source) const {
  if (given_) return other_mark(*given_);
  if (point_.line > 0 && comma_.line > 0) {
    if (has_groups_ && point_.certain != comma_.certain) return point_.certain ? ',' : '.';
    reject(
        "{} has a number with a comma on line {}, and one with a point on line {}. Use one "
        "decimal mark, or say which it has if the other marks thousands.",
        source, comma_.line, point_.line);
  }
  // Semicolons separate cells where the comma is the decimal mark.
  const auto looks_grouped = [](const Column& own) { return own.has_point && own.has_hundreds; };
  const bool points_may_group =
      separator_ == ';' || (separator_ != ',' && std::ranges::any_of(columns_, looks_grouped));
  const bool points = point_.line > 0;
  const Mark& mark = points ? point_ : comma_;
  if (mark.line > 0 && !mark.certain && (points ? points_may_group : separator_ != ';')) {
    reject(
        "The {} in the numbers of {}, as on line {}, may mark decimals or thousands. Say which "
        "decimal mark it has.",
        points ? "points" : "commas", source, mark.line);
  }
  return 0;
}

}  // namespace assay::io
