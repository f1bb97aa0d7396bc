#include "io/tables/delimited.h"

#include <algorithm>
#include <map>
#include <optional>

#include "io/tables/numbers.h"

namespace assay::io {
namespace {

// RFC 4180, but for blanks around a cell, and for quotes within one that are not doubled.
class CellReader {
 public:
  CellReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  [[nodiscard]] bool is_done() const { return text_.empty(); }

  bool takes(char expected) {
    if (!text_.starts_with(expected)) return false;
    text_.remove_prefix(1);
    return true;
  }

  bool takes_line_end() {
    const bool has_return = takes('\r');
    return takes('\n') || has_return || is_done();
  }

  void skip_blanks() {
    while (!is_done() && is_padding(text_[0])) text_.remove_prefix(1);
  }

  // Nothing if the text ends inside its quotes.
  std::optional<std::string> read() {
    skip_blanks();
    if (!takes('"')) return bare(take_while([&](char next) { return !ends_cell(next); }));
    std::string cell;
    while (true) {
      cell += take_while([](char next) { return next != '"'; });
      if (!takes('"')) return std::nullopt;
      if (takes('"')) {
        cell += '"';
        continue;
      }
      const std::string_view blanks = take_while([&](char next) { return is_padding(next); });
      if (is_done() || ends_cell(text_[0])) return bare(cell);
      (cell += '"') += blanks;
    }
  }

 private:
  [[nodiscard]] bool is_padding(char next) const {
    return (next == ' ' || next == '\t') && next != separator_;
  }

  [[nodiscard]] bool ends_cell(char next) const {
    return next == separator_ || next == '\n' || next == '\r';
  }

  template <typename Test>
  std::string_view take_while(Test test) {
    const std::string_view taken(text_.begin(), std::ranges::find_if_not(text_, test));
    text_.remove_prefix(taken.size());
    return taken;
  }

  static std::string bare(std::string_view cell) {
    cell.remove_prefix(std::min(cell.find_first_not_of(" \t"), cell.size()));
    return std::string(cell.substr(0, cell.find_last_not_of(" \t") + 1));
  }

  std::string_view text_;
  char separator_;
};

}  // namespace

bool for_each_row(std::string_view text, char separator, const std::function<bool(Row&)>& visit) {
  CellReader reader(text, separator);
  for (Index line = 1; reader.skip_blanks(), !reader.is_done(); ++line) {
    Row row{line};
    if (!reader.takes_line_end()) {
      do {
        std::optional<std::string> cell = reader.read();
        if (!cell) return false;
        if (separator != ' ' || !cell->empty()) row.cells.push_back(std::move(*cell));
      } while (reader.takes(separator));
      reader.takes_line_end();
    }
    if (!visit(row)) break;
  }
  return true;
}

Rows sample_rows(std::string_view text, char separator) {
  Rows rows;
  for_each_row(text, separator, [&](Row& row) {
    if (!row.is_empty()) rows.push_back(std::move(row));
    return rows.size() < kSampleRows;
  });
  return rows;
}

std::size_t usual_width(const Rows& rows) {
  std::map<std::size_t, Index> counts;
  std::size_t usual = 0;
  for (const Row& row : rows) {
    if (std::ranges::any_of(row.cells, is_number) && ++counts[row.cells.size()] >= counts[usual])
      usual = row.cells.size();
  }
  return usual;
}

bool is_number(const std::string& cell) { return parse_cell(cell).has_value(); }

}  // namespace assay::io
