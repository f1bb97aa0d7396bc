#include <algorithm>

#include "core/reject.h"
#include "io/tables/delimited.h"
#include "io/tables/layout.h"
#include "io/tables/numbers.h"

namespace assay::io {
namespace {

// "1,5", "2.020,79" or "1 234" on every line is two columns, or one. `rows` are split in two.
char split_or_join(const Rows& rows, char separator, const std::string& source) {
  const auto first =
      std::ranges::find_if(rows, [](const Row& row) { return is_number(row.cells[0]); });
  if (first == rows.end()) return separator;
  bool one_column = false;
  for (auto row = first; row != rows.end(); ++row) {
    const std::vector<std::string>& cells = row->cells;
    if (cells.size() == 1) {
      one_column |= is_number(cells[0]);
    } else if (cells.size() == 2 && !cells[1].empty() &&
               is_number(cells[0] + separator + cells[1])) {
      one_column |= cells[1].size() > 1 && cells[1][0] == '0' && cells[1][1] != 'e';
    } else {
      return separator;
    }
  }
  if (one_column) return kNoSeparator;
  if (first != rows.begin() && std::prev(first)->cells.size() == 2) return separator;
  if (separator == ' ') {
    reject(
        "{} may be two columns, or one with spaces between thousands. Say which separator it has.",
        source);
  }
  reject(
      "{} may be two columns, or one with decimal commas. Give it a header, or say which decimal "
      "mark it has.",
      source);
}

// Spaces may part "1,2 mV" into a number and a unit, but not under the header "a,b".
bool only_commas_fit_the_top(std::string_view text) {
  const auto fits = [&](char separator) {
    const Rows rows = sample_rows(text, separator);
    return usual_width(rows) > 1 && rows.front().cells.size() == usual_width(rows);
  };
  return fits(',') && !fits(' ');
}

}  // namespace

// Of the characters that split the rows, the one that leaves the most of them as numbers.
char find_separator(std::string_view text, const TableOptions& options, const std::string& source) {
  char best = kNoSeparator;
  std::size_t most = 0;
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    const Rows rows = sample_rows(text, candidate);
    std::size_t score = 0;
    for (const Row& row : rows) {
      for (const std::string& cell : row.cells) score += is_number(cell) ? cell.size() : 0;
    }
    if (usual_width(rows) < 2 || score <= most) continue;
    best = candidate;
    most = score;
  }
  if (best == ' ' && options.decimal != ',' && only_commas_fit_the_top(text)) return ',';
  if (best != ' ' && (best != ',' || options.decimal == '.')) return best;
  const Rows rows = sample_rows(text, best);
  if (usual_width(rows) > 2) return best;
  if (best == ',' && options.decimal == ',' && text.find('"') == std::string_view::npos)
    return kNoSeparator;
  return split_or_join(rows, best, source);
}

}  // namespace assay::io
