#include "assay/io/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "assay/io/load.h"
#include "core/reject.h"
#include "io/npy.h"
#include "io/tables/delimited.h"

namespace assay::io {
namespace {

constexpr std::size_t kLongestQuote = 40;

// Watches for numbers that could be read in two ways.
class DecimalMarks {
 public:
  DecimalMarks(std::optional<char> given, char separator) : given_(given), separator_(separator) {}

  // False for a number with the other mark than the one given.
  bool see(const std::string& cell, Index line) {
    const std::size_t comma = cell.find(',');
    const bool point = cell.find('.') != std::string::npos;
    if (given_) return *given_ == ',' ? !point : comma == std::string::npos;
    if (point && point_line_ == 0) point_line_ = line;
    if (comma == std::string::npos) return true;
    if (comma_line_ == 0) comma_line_ = line;
    const std::size_t first = cell.find_first_not_of("+-");
    all_thousands_ &= cell.size() == comma + 4 && comma - first <= 3 && cell[first] != '0';
    return true;
  }

  void check(const std::string& source) const {
    if (comma_line_ > 0 && point_line_ > 0) {
      reject(
          "{} has a number with a comma on line {}, and one with a point on line {}. Use one "
          "decimal mark, and no thousands separator.",
          source, comma_line_, point_line_);
    }
    if (comma_line_ > 0 && all_thousands_ && separator_ != ';') {
      reject(
          "The commas in the numbers of {}, as on line {}, may mark decimals or thousands. Say "
          "which decimal mark it has.",
          source, comma_line_);
    }
  }

 private:
  std::optional<char> given_;
  char separator_;
  Index point_line_ = 0;
  Index comma_line_ = 0;
  bool all_thousands_ = true;
};

Table read_text_table(const std::filesystem::path& path, const TableOptions& options) {
  Table table{path.string(), {}, {}};
  const std::string text = load_text(path);
  const Layout layout = find_layout(text, options, table.source);
  const std::size_t width = layout.names.size();
  for (const std::string& name : layout.names) table.columns.push_back({name});
  DecimalMarks marks(options.decimal, layout.separator);
  const bool closed = for_each_row(text, layout.separator, [&](Row& row) {
    if (row.line < layout.first_line) return true;
    while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() != width) {
      reject("Line {} of {} has {} cells, but the table has {} columns.", row.line, table.source,
             row.cells.size(), width);
    }
    for (std::size_t c = 0; c < width; ++c) {
      const std::string& cell = row.cells[c];
      std::optional<double> number = parse_cell(cell);
      if (number && !marks.see(cell, row.line)) number.reset();
      Table::Column& column = table.columns[c];
      // A number with both marks is a fault to report, and no reason to skip a column as text.
      column.has_numbers |=
          number ||
          (!cell.empty() && cell.find_first_not_of("0123456789.,+-% ") == std::string::npos);
      if (!number && column.fault.empty() && !is_missing(cell))
        column.fault = fmt::format("line {} has '{:.{}}'", row.line, cell, kLongestQuote);
      table.values.values.push_back(number.value_or(NAN));
    }
    return true;
  });
  if (!closed) reject("{} ends inside a quotation; a closing quote is missing.", table.source);
  marks.check(table.source);
  table.values.shape = {static_cast<Index>(table.values.values.size() / width),
                        static_cast<Index>(width)};
  return table;
}

Table read_npy_table(const std::filesystem::path& path) {
  const auto arrays = load_arrays(path);
  if (!arrays) reject("{} does not hold plain numbers.", path.string());
  const Array& array = arrays->at("");
  if (array.shape.empty() || array.shape.size() > 2)
    reject("{} has {} dimensions, and a table has one or two.", path.string(), array.shape.size());
  if (array.bytes.empty()) reject("{} is empty.", path.string());
  const Shape shape{array.shape[0], array.shape.size() == 2 ? array.shape[1] : 1};
  Table table{path.string(), std::vector<Table::Column>(shape.columns, {.has_numbers = true}),
              Image<double>(shape)};
  if (kind_of(array.type) == 'c')
    reject("{} holds {}; save it as float32 or float64.", path.string(), array.type_name());
  for (Index i = 0; i < shape.size(); ++i)
    table.values.values[i] = read_scalar(array.type, array.bytes.data(), i);
  return table;
}

}  // namespace

std::optional<Index> Table::find(const std::string& name) const {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  for (const bool exactly : {true, false}) {
    std::optional<Index> found;
    for (Index c = 0; c < std::ssize(columns); ++c) {
      const std::string& own = columns[c].name;
      if (exactly ? own != name : !std::ranges::equal(own, name, {}, lower, lower)) continue;
      if (found) reject("{} has two columns named '{}'.", source, name);
      found = c;
    }
    if (found) return found;
  }
  for (Index c = 0; c < std::ssize(columns); ++c) {
    if (name == std::to_string(c + 1)) return c;
  }
  return std::nullopt;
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

std::vector<Index> Table::data_columns() const {
  const bool named =
      std::ranges::any_of(columns, [](const Column& column) { return !column.name.empty(); });
  std::vector<Index> chosen;
  for (Index c = 0; c < std::ssize(columns); ++c) {
    bool counter =
        c == 0 && named && columns[0].name.empty() && std::abs(values(0, 0) - 0.5) == 0.5;
    for (Index row = 1; counter && row < values.shape.rows; ++row)
      counter = values(row, 0) == values(row - 1, 0) + 1;
    if (columns[c].has_numbers && !counter) chosen.push_back(c);
  }
  return chosen;
}

Image<double> Table::select(std::span<const Index> chosen) const {
  for (const Index c : chosen) {
    if (columns.at(c).fault.empty()) continue;
    reject("In column {} of {}, {}, which is not a number.",
           columns[c].name.empty() ? std::to_string(c + 1) : "'" + columns[c].name + "'", source,
           columns[c].fault);
  }
  Image<double> selected({values.shape.rows, std::ssize(chosen)});
  for (Index row = 0; row < values.shape.rows; ++row) {
    for (Index j = 0; j < std::ssize(chosen); ++j) selected(row, j) = values(row, chosen[j]);
  }
  return selected;
}

Table load_table(const std::filesystem::path& path, const TableOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    reject("The decimal mark must be a point or a comma.");
  return is_npy(path) ? read_npy_table(path) : read_text_table(path, options);
}

}  // namespace assay::io
