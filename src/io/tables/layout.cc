#include <algorithm>
#include <array>
#include <map>

#include "core/reject.h"
#include "io/tables/delimited.h"

namespace assay::io {
namespace {

constexpr std::size_t kSampleRows = 400;
constexpr char kNoSeparator = '\0';

using Rows = std::vector<Row>;

bool is_number(const std::string& cell) { return parse_cell(cell).has_value(); }
bool is_text(const std::string& cell) { return !is_missing(cell) && !is_number(cell); }

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

Rows sample(std::string_view text, char separator) {
  Rows rows;
  for_each_row(text, separator, [&](Row& row) {
    rows.push_back(std::move(row));
    return rows.size() < kSampleRows;
  });
  return rows;
}

// The commonest width among rows with a number in them. Later rows win a tie.
std::size_t usual_width(const Rows& rows) {
  std::map<std::size_t, Index> counts;
  std::size_t usual = 0;
  for (const Row& row : rows) {
    if (std::ranges::any_of(row.cells, is_number) && ++counts[row.cells.size()] >= counts[usual])
      usual = row.cells.size();
  }
  return usual;
}

// "1,5" on every line is two columns, or one with decimal commas.
char resolve_comma(const Rows& rows, const std::string& source) {
  bool one_column = false;
  bool begun = false;
  for (const auto& [line, cells] : rows) {
    const bool whole =
        is_digits(std::string_view(cells[0]).substr(cells[0].starts_with('-') ? 1 : 0));
    if (cells.size() == 1) {
      one_column |= begun && whole;
    } else if (cells.size() == 2 && whole &&
               cells[1].find_first_not_of("0123456789eE+-") == std::string::npos &&
               is_digits(cells[1].substr(0, 1))) {
      begun = true;
      one_column |= cells[1].size() > 1 && cells[1][0] == '0';
    } else if (begun || is_number(cells[0]) || line == rows.back().line) {
      return ',';
    }
  }
  if (one_column) return kNoSeparator;
  const auto first =
      std::ranges::find_if(rows, [](const Row& row) { return is_number(row.cells[0]); });
  if (first != rows.begin() && std::prev(first)->cells.size() == 2) return ',';
  reject(
      "{} may be two columns of whole numbers, or one with decimal commas. Give it a header, or "
      "say which decimal mark it has.",
      source);
}

// Of the characters that split the rows, the one that leaves the most of them as numbers.
char find_separator(std::string_view text, const TableOptions& options, const std::string& source) {
  char best = kNoSeparator;
  std::size_t most = 0;
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    const Rows rows = sample(text, candidate);
    std::size_t score = 0;
    for (const Row& row : rows) {
      for (const std::string& cell : row.cells) score += is_number(cell) ? cell.size() : 0;
    }
    if (usual_width(rows) < 2 || score <= most) continue;
    best = candidate;
    most = score;
  }
  if (best != ',' || options.decimal == '.') return best;
  const Rows rows = sample(text, ',');
  if (usual_width(rows) > 2) return best;
  return options.decimal == ',' && text.find('"') == std::string_view::npos
             ? kNoSeparator
             : resolve_comma(rows, source);
}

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
  constexpr std::array<std::string_view, 12> kUnits{"",  "-",  "s",  "ms", "sec", "Hz",
                                                    "%", "mV", "uS", "µS", "bpm", "a.u."};
  return cell.starts_with('(') || cell.starts_with('[') || std::ranges::count(kUnits, cell) > 0;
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
    for (complete = 0; complete < rows.size(); ++complete) {
      if (rows[complete].cells.size() == width &&
          count(complete, is_number) == std::ranges::count(numeric_, true))
        break;
    }
    // Where no row is complete, the first with numbers and no text will do.
    if (complete == rows.size()) complete = first_data(0);
  }

  // Of the rows above the data that could name the columns, the last; but one with no numbers
  // first, so that a mistyped first row is not taken for the header.
  [[nodiscard]] std::optional<std::size_t> header() const {
    for (const bool strict : {true, false}) {
      for (std::size_t r = complete; r-- > 0;) {
        if (could_name(r) && (!strict || count(r, is_number) == 0)) return r;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t first_data(std::size_t r) const {
    while (r < rows_.size() && count(r, is_text) > 0) ++r;
    return r;
  }

  std::size_t complete;  // the first row with a number in every numeric column

 private:
  [[nodiscard]] Index count(std::size_t r, bool (*test)(const std::string&)) const {
    Index total = 0;
    for (std::size_t c = 0; c < std::min(numeric_.size(), rows_[r].cells.size()); ++c)
      total += numeric_[c] && test(rows_[r].cells[c]);
    return total;
  }

  [[nodiscard]] bool could_name(std::size_t r) const {
    const std::vector<std::string>& cells = rows_[r].cells;
    const bool title =
        numeric_.size() > 1 &&
        std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&std::string::empty)) &&
        (cells.size() == 1 || std::ranges::count(numeric_, true) > 1 || !numeric_[0]);
    return !title && count(r, is_text) > 0;
  }

  const Rows& rows_;
  std::vector<bool> numeric_;
};

}  // namespace

Layout find_layout(std::string_view text, const TableOptions& options, const std::string& source) {
  const char separator =
      options.separator ? *options.separator : find_separator(text, options, source);
  const Rows rows = sample(text, separator);
  const std::size_t width = usual_width(rows);
  if (width == 0) reject("{} has no rows of numbers in its first {}.", source, kSampleRows);
  const HeaderSearch search(rows, width);
  std::optional<std::size_t> header = options.header == false ? std::nullopt : search.header();
  std::size_t first = header ? *header + 1 : search.first_data(0);
  if (!header && options.header != false && first < rows.size() &&
      (options.header ||
       counts_columns(rows[first], first + 1 < rows.size() ? &rows[first + 1] : nullptr, source)))
    header = first++;
  if (first >= rows.size()) reject("{} has no rows of numbers below its header.", source);

  if (header && *header > 0 && rows[*header - 1].cells.size() == width &&
      std::ranges::all_of(rows[*header].cells, is_unit))
    --*header;
  std::vector<std::string> names = header ? rows[*header].cells : std::vector<std::string>(width);
  if (names.size() == width + 1 && names[0] == "#") names.erase(names.begin());  // from NumPy
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  while (names.size() > width && names.back().empty()) names.pop_back();
  if (names.size() + 1 == width) {
    // Either every row ends with a separator, or R has left its row names unnamed.
    const bool trailing = std::all_of(rows.begin() + first, rows.end(),
                                      [](const Row& row) { return row.cells.back().empty(); });
    names.insert(trailing ? names.end() : names.begin(), "");
  }
  if (header && names.size() != width) {
    reject("Line {} of {} names {} columns, but the rows below it have {}.", rows[first - 1].line,
           source, names.size(), width);
  }
  return {separator, rows[first].line, names};
}

}  // namespace assay::io
