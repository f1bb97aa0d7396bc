#include "io/tables/delimited.h"

#include <csv.h>

#include <algorithm>
#include <map>
#include <memory>
#include <new>

#include "io/tables/numbers.h"

namespace assay::io {
namespace {

constexpr std::size_t kChunk = 1 << 14;

// libcsv is C, so nothing may be thrown through it.
struct Collector {
  static void add_cell(void* data, std::size_t size, void* target) noexcept {
    auto& self = *static_cast<Collector*>(target);
    const std::string_view raw(static_cast<const char*>(data), size);
    const std::size_t first = raw.find_first_not_of(" \t");
    if (first != std::string_view::npos) {
      self.row.cells.emplace_back(raw.substr(first, raw.find_last_not_of(" \t") + 1 - first));
    } else if (!self.spaced) {
      self.row.cells.emplace_back();
    }
  }

  static void end_row(int terminator, void* target) noexcept {
    auto& self = *static_cast<Collector*>(target);
    const bool second_half = terminator == '\n' && self.last == '\r' && self.row.cells.empty();
    self.last = terminator;
    if (second_half) return;
    self.row.line = ++self.line;
    self.rows.push_back(std::move(self.row));
    self.row = {};
  }

  bool spaced;
  Index line = 0;
  int last = 0;
  Row row = {};
  std::vector<Row> rows = {};
};

}  // namespace

bool for_each_row(std::string_view text, char separator, const std::function<bool(Row&)>& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, kChunk);
  Collector collector{separator == ' '};
  for (bool more = true; more;) {
    const std::string_view chunk = text.substr(0, kChunk);
    text.remove_prefix(chunk.size());
    more = !chunk.empty();
    if (more) {
      if (csv_parse(&parser, chunk.data(), chunk.size(), Collector::add_cell, Collector::end_row,
                    &collector) != chunk.size())
        throw std::bad_alloc();
    } else {
      csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
      if (csv_fini(&parser, Collector::add_cell, Collector::end_row, &collector) != 0) return false;
    }
    if (!std::ranges::all_of(collector.rows, visit)) break;
    collector.rows.clear();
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
