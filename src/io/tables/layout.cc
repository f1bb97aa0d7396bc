#include "io/tables/layout.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/reject.h"
#include "core/text.h"
#include "io/tables/delimited.h"
#include "io/tables/numbers.h"

namespace assay::io {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

// What stands where a number should: a spreadsheet's error, a dash, or a slip such as "1.5x".
bool is_spoilt_number(std::string_view cell) {
  if (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'))) return true;
  constexpr std::array<std::string_view, 5> kOthers{"#NV", "#N/V", "#N/D", "–", "—"};
  if (cell.starts_with("Err:") || std::ranges::count(kOthers, cell) > 0) return true;
  const auto is_letter = [](unsigned char c) { return c >= 0x80 || std::isalpha(c) != 0; };
  if (std::ranges::none_of(cell, is_letter)) return true;
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t mark = cell.find_first_not_of(kDigits);
  return mark > 0 && (cell[mark] == '.' || cell[mark] == ',') &&
         is_digits(cell.substr(mark + 1, 1));
}

bool is_text(const std::string& cell) { return !is_missing(cell) && !is_number(cell); }
bool is_name(const std::string& cell) { return is_text(cell) && !is_spoilt_number(cell); }
bool is_blank(const std::string& cell) { return cell.empty(); }

// pandas names columns 0, 1, 2 and so on, after a blank for its index.
bool counts_columns(const Row& row, const Row* next, const std::string& source) {
  const std::size_t first = row.cells[0].empty() ? 1 : 0;
  bool fractions = next != nullptr && next->cells.size() == row.cells.size();
  for (std::size_t i = first; i < row.cells.size(); ++i) {
    if (row.cells[i] != std::to_string(i - first)) return false;
    fractions = fractions && !is_digits(next->cells[i]);
  }
  if (first == 1 || (fractions && row.cells.size() > 2)) return true;
  if (!fractions && row.cells.size() <= 2) return false;
  reject(
      "Line {} of {} may be data, or a header that numbers the columns. Name the columns, or say "
      "whether it has a header.",
      row.line, source);
}

bool is_unit(const std::string& cell) {
  constexpr std::array<std::string_view, 15> kUnits{
      "", "-", "s", "ms", "sec", "min", "us", "µs", "Hz", "%", "mV", "uS", "µS", "bpm", "a.u."};
  return cell.starts_with('(') || cell.starts_with('[') || std::ranges::count(kUnits, cell) > 0;
}

std::string without_brackets(std::string_view unit) {
  if (unit.starts_with('(') || unit.starts_with('[')) unit = unit.substr(1, unit.size() - 2);
  return std::string(unit == "-" ? "" : trimmed(unit));
}

class HeaderSearch {
 public:
  HeaderSearch(const Rows& rows, std::size_t width) : rows_(rows), numeric_(width) {
    for (std::size_t c = 0; c < width; ++c) {
      Index balance = 0;
      for (std::size_t r = rows.size() / 2; r < rows.size(); ++r) {
        if (c < rows[r].cells.size())
          balance += 2 * is_number(rows[r].cells[c]) - is_text(rows[r].cells[c]);
      }
      numeric_[c] = balance > 0;
    }
    for (; complete_ < rows.size(); ++complete_) {
      if (rows[complete_].cells.size() == width && count(complete_, is_number) == numeric_count())
        break;
    }
    // Where no row is complete, the first with numbers and no names will do.
    if (complete_ == rows.size()) complete_ = after_titles();
  }

  // Of the rows above the data that could name the columns, the last; but one with no numbers
  // first, so that a mistyped first row is not taken for the header.
  [[nodiscard]] std::optional<std::size_t> header() const {
    for (const bool strict : {true, false}) {
      for (std::size_t r = complete_; r-- > 0;) {
        if (could_name(r) && (!strict || count(r, is_number) == 0)) return r;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t after_titles() const {
    std::size_t r = 0;
    while (r < rows_.size() && count(r, is_name) > 0) ++r;
    return r;
  }

  // Where there is no header, a row of the table's width with a number in it is no title.
  [[nodiscard]] std::size_t first_data() const {
    for (std::size_t r = 0; r < after_titles(); ++r) {
      if (rows_[r].cells.size() == numeric_.size() && count(r, is_number) > 0) return r;
    }
    return after_titles();
  }

  // Such as "oops,1.5,2.5", "x,x,x" or ",lost,,", but not "time,450,500" or "id,1,2" over
  // fractions.
  [[nodiscard]] bool could_be_data(std::size_t r) const {
    const std::vector<std::string>& cells = rows_[r].cells;
    if (cells.size() != numeric_.size() || cells.size() < 2 || unit_of_time_name(cells[0]))
      return false;
    if (std::ranges::count(cells, cells[0]) == std::ssize(cells)) return true;
    if (count(r, is_blank) - (numeric_[0] && cells[0].empty()) >= count(r, is_text)) return true;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      if (!numeric_[c] || !is_number(cells[c])) continue;
      const auto has_fraction = [&](const Row& row) {
        return c < row.cells.size() && row.cells[c].find_first_of(".,") != std::string::npos;
      };
      if (!is_digits(cells[c]) || std::ranges::none_of(rows_, has_fraction)) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] Index numeric_count() const { return std::ranges::count(numeric_, true); }

  [[nodiscard]] Index count(std::size_t r, bool (*test)(const std::string&)) const {
    Index total = 0;
    for (std::size_t c = 0; c < std::min(numeric_.size(), rows_[r].cells.size()); ++c)
      total += numeric_[c] && test(rows_[r].cells[c]);
    return total;
  }

  [[nodiscard]] bool could_name(std::size_t r) const {
    const std::vector<std::string>& cells = rows_[r].cells;
    const bool title = numeric_.size() > 1 &&
                       std::all_of(cells.begin() + 1, cells.end(), is_blank) &&
                       (cells.size() == 1 || numeric_count() > 1 || !numeric_[0]);
    return !title && count(r, is_name) > 0;
  }

  const Rows& rows_;
  std::vector<bool> numeric_;
  std::size_t complete_ = 0;  // the first row with a number in every numeric column
};

std::vector<std::string> read_names(const Rows& rows, std::size_t header, std::size_t first,
                                    std::size_t width, const std::string& source) {
  std::vector<std::string> names = rows[header].cells;
  if (names.size() == width + 1 && names[0] == "#") names.erase(names.begin());  // from NumPy
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  if (names[0] == "Unnamed: 0") names[0].clear();  // pandas's index, read and written again
  while (names.size() > width && names.back().empty()) names.pop_back();
  if (names.size() + 1 == width) {
    // Either every row ends with a separator, or R has left its row names unnamed.
    const bool trailing = std::all_of(rows.begin() + first, rows.end(),
                                      [](const Row& row) { return row.cells.back().empty(); });
    const bool fractions = std::any_of(rows.begin() + first, rows.end(), [](const Row& row) {
      return is_number(row.cells[0]) && !is_digits(row.cells[0]);
    });
    if (trailing || !fractions) names.insert(trailing ? names.end() : names.begin(), "");
  }
  if (names.size() != width) {
    reject("Line {} of {} names {} columns, but the rows below it have {}.", rows[header].line,
           source, names.size(), width);
  }
  return names;
}

}  // namespace

std::optional<std::string> unit_of_time_name(std::string_view name) {
  constexpr std::string_view kTime = "time";
  if (!equal_in_any_case(name.substr(0, kTime.size()), kTime)) return std::nullopt;
  std::string_view rest = name.substr(kTime.size());
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" _/.")));
  const std::string unit = without_brackets(rest);
  return unit.empty() || seconds_in(unit) ? std::optional(unit) : std::nullopt;
}

Layout find_layout(std::string_view text, char separator, std::optional<bool> has_header,
                   const std::string& source) {
  const Rows rows = sample_rows(text, separator);
  const std::size_t width = usual_width(rows);
  if (width == 0) reject("{} has no rows of numbers in its first {}.", source, kSampleRows);
  const HeaderSearch search(rows, width);
  std::optional<std::size_t> header = has_header == false ? std::nullopt : search.header();
  std::size_t first = header ? *header + 1 : search.first_data();
  if (!header && has_header != false && first < rows.size() &&
      (has_header ||
       counts_columns(rows[first], first + 1 < rows.size() ? &rows[first + 1] : nullptr, source))) {
    header = first++;
    has_header = true;
  }
  if (first >= rows.size()) reject("{} has no rows of numbers below its header.", source);

  Layout layout{.lines_above = first > 0 ? rows[first - 1].line : 0,
                .may_hide_data = first > 0 && rows[first - 1].cells.size() == width,
                .columns = std::vector<Table::Column>(width)};
  if (!header) return layout;
  std::size_t top = first - 1;
  const std::vector<std::string>& lowest = rows[top].cells;
  if (top > 0 && rows[top - 1].cells.size() == width && std::ranges::all_of(lowest, is_unit)) {
    for (std::size_t c = 0; c < std::min(width, lowest.size()); ++c)
      layout.columns[c].unit = without_brackets(lowest[c]);
    --top;
  } else if (!has_header && search.could_be_data(top)) {
    reject(
        "Line {} of {}, with '{:.40}', may be a header, or data that are not all numbers. Mend it, "
        "or say whether it has a header.",
        rows[top].line, source, *std::ranges::find_if(lowest, is_name));
  }
  std::vector<std::string> names = read_names(rows, top, first, width, source);
  for (std::size_t c = 0; c < width; ++c) layout.columns[c].name = std::move(names[c]);
  layout.may_hide_data = width == 1 && top > 0 && rows[top - 1].line + 1 == rows[top].line;
  return layout;
}

}  // namespace assay::io
