#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "assay/io/load.h"
#include "assay/io/table.h"
#include "core/fields.h"
#include "core/memory.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/npy.h"
#include "io/tables/delimited.h"
#include "io/tables/layout.h"
#include "io/tables/numbers.h"

namespace assay::io {
namespace {

constexpr std::size_t kLongestQuote = 40;

// "1.2.3", "5%", "$3", "(0.5)" and "2 mV" are faults to report, and no reason to skip a column as
// text. A date with a time of day is such a reason.
bool is_meant_as_number(std::string_view cell) {
  for (const std::string_view sign : {"-", "(", "<", ">", "'", "$", "€", "£", "¥"}) {
    if (cell.starts_with(sign)) cell.remove_prefix(sign.size());
  }
  const std::size_t end = cell.find_first_not_of("0123456789.,+-%) ");
  if (cell.substr(0, end).find_first_of("0123456789") == std::string_view::npos) return false;
  if (end == std::string_view::npos) return true;
  const bool ends_in_unit = cell[end - 1] == ' ' || static_cast<unsigned char>(cell[end]) >= 0x80 ||
                            cell.substr(0, end).find_first_of(".,") != std::string_view::npos;
  return ends_in_unit && cell.find_first_of("0123456789", end) == std::string_view::npos;
}

// Gathers the rows of data. Empty ones are only noted, until it is known what they mean.
class TextTable {
 public:
  TextTable(std::string source, std::vector<Table::Column> columns, DecimalMarks marks)
      : table_{std::move(source), std::move(columns), {}}, marks_(std::move(marks)) {}

  void add(Row& row) {
    const std::size_t width = table_.columns.size();
    if (row.is_empty()) {
      empty_lines_.push_back(row.line);
      if (blank_line_ == 0 && width > 1 && row.cells.size() < 2) blank_line_ = row.line;
      return;
    }
    while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() != width) {
      reject("Line {} of {} has {} cells, but the table has {} columns.", row.line, table_.source,
             row.cells.size(), width);
    }
    table_.lines.push_back(row.line);
    for (std::size_t c = 0; c < width; ++c) add_cell(row.cells[c], row.line, c);
  }

  Table finish(const TableOptions& options, const Layout& layout) && {
    std::vector<double>& values = table_.values.values;
    table_.values.shape = {std::ssize(table_.lines), std::ssize(table_.columns)};
    const char thousands = marks_.thousands_mark(table_.source);
    for (std::size_t i = 0; thousands != 0 && i < values.size(); ++i) {
      if (doubtful_marks_[i] == thousands) values[i] = std::round(1000 * values[i]);
    }
    const std::optional<Index> time = table_.time_column();
    if ((time && table_.columns[*time].has_numbers) || table_.row_numbers())
      return std::move(table_);
    std::erase_if(empty_lines_, [&](Index line) { return line > table_.lines.back(); });
    if (!empty_lines_.empty() && options.empty_rows != EmptyRows::skip) keep_empty_rows(options);
    if (layout.may_hide_data && !options.header) table_.doubtful_title_lines = layout.lines_above;
    return std::move(table_);
  }

 private:
  void add_cell(const std::string& cell, Index line, std::size_t c) {
    std::optional<Number> number = parse_cell(cell);
    if (number && !marks_.see(*number, line, c)) number.reset();
    Table::Column& column = table_.columns[c];
    column.has_numbers = column.has_numbers || number || is_meant_as_number(cell);
    if (!number && column.fault.empty() && !is_missing(cell))
      column.fault = fmt::format("line {} has '{:.{}}'", line, cell, kLongestQuote);
    table_.values.values.push_back(number ? number->value : NAN);
    doubtful_marks_.push_back(number && number->doubtful ? number->decimal : '\0');
  }

  void keep_empty_rows(const TableOptions& options) {
    if (blank_line_ > 0 && blank_line_ < table_.lines.back()) {
      reject(
          "Line {} of {} is blank, and with no column of times it may be a missing row or mere "
          "spacing. Write NA in each of its cells, or set empty_rows to \"skip\".",
          blank_line_, table_.source);
    }
    if (options.empty_rows == EmptyRows::refuse) {
      reject(
          "{} has empty rows, on {}. With no column of times they may be missing rows or mere "
          "spacing: set empty_rows to \"keep\" or \"skip\".",
          table_.source, describe_lines(empty_lines_));
    }
    std::vector<Index> lines;
    std::ranges::merge(table_.lines, empty_lines_, std::back_inserter(lines));
    const Shape shape{std::ssize(lines), table_.values.shape.columns};
    require_memory(table_.source, 8 * static_cast<double>(shape.size()),
                   usable_memory(options.memory_bytes));
    Image<double> values(shape);
    std::ranges::fill(values.values, NAN);
    for (Index row = 0, filled = 0; row < shape.rows; ++row) {
      if (lines[row] == table_.lines[filled])
        std::copy_n(&table_.values(filled++, 0), shape.columns, &values(row, 0));
    }
    table_.values = std::move(values);
    table_.lines = std::move(lines);
    table_.kept_empty_lines = std::move(empty_lines_);
  }

  Table table_;
  DecimalMarks marks_;
  std::string doubtful_marks_;  // of each cell
  std::vector<Index> empty_lines_;
  Index blank_line_ = 0;  // the first that lacks even the separators
};

Table read_text_table(const std::filesystem::path& path, const TableOptions& options) {
  const std::string source = path.string();
  const std::string text = load_text(path, options.memory_bytes);
  const char separator =
      options.separator ? *options.separator : find_separator(text, options, source);
  const Layout layout = find_layout(text, separator, options.header, source);
  TextTable table(source, layout.columns, {options.decimal, separator, layout.columns.size()});
  const bool closed = for_each_row(text, separator, [&](Row& row) {
    if (row.line > layout.lines_above) table.add(row);
    return true;
  });
  if (!closed) reject("{} ends inside a quotation; a closing quote is missing.", source);
  return std::move(table).finish(options, layout);
}

Table read_npy_table(const std::filesystem::path& path, Index memory_bytes) {
  const NpyHeader header = read_npy_header(path);
  if (header.shape.empty() || header.shape.size() > 2)
    reject("{} has {} dimensions, and a table has one or two.", path.string(), header.shape.size());
  const Shape shape{header.shape[0], header.shape.size() == 2 ? header.shape[1] : 1};
  require_memory(path.string(),
                 16 * static_cast<double>(shape.rows) * static_cast<double>(shape.columns),
                 usable_memory(memory_bytes));
  const std::optional<Array> array = read_npy_array(path);
  if (!array) reject("{} does not hold plain numbers.", path.string());
  if (array->bytes.empty()) reject("{} is empty.", path.string());
  if (kind_of(array->type) == 'c')
    reject("{} holds {}; save it as float32 or float64.", path.string(), array->type_name());
  Table table{path.string(), std::vector<Table::Column>(shape.columns, {.has_numbers = true}),
              Image<double>(shape)};
  for (Index i = 0; i < shape.size(); ++i)
    table.values.values[i] = read_scalar(array->type, array->bytes.data(), i);
  return table;
}

}  // namespace

EmptyRows parse_empty_rows(std::string_view name) {
  constexpr std::array<std::string_view, 3> kNames{"refuse", "keep", "skip"};
  return static_cast<EmptyRows>(find_choice("empty_rows", kNames, name));
}

std::string describe_lines(std::span<const Index> lines) {
  constexpr std::size_t kMostListed = 8;
  const std::span listed = lines.first(std::min(lines.size(), kMostListed));
  const std::size_t others = lines.size() - listed.size();
  return fmt::format("line{} {}{}", lines.size() > 1 ? "s" : "", fmt::join(listed, ", "),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

Table load_table(const std::filesystem::path& path, const TableOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    reject("The decimal mark must be a point or a comma.");
  return is_npy(path) ? read_npy_table(path, options.memory_bytes) : read_text_table(path, options);
}

}  // namespace assay::io
