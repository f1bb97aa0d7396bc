#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/io/table.h"

// Delimited text: its cells, and how they are laid out.
namespace assay::io {

struct Row {
  Index line = 0;
  std::vector<std::string> cells = {};
};

// Visits the rows that are not empty, until `visit` returns false. A space as the separator stands
// for any run of them. Returns false if the text ends inside quotes.
bool for_each_row(std::string_view text, char separator, const std::function<bool(Row&)>& visit);

bool is_missing(std::string_view cell);
// With a decimal point or a decimal comma.
std::optional<double> parse_cell(std::string_view cell);

struct Layout {
  char separator;
  Index first_line;                // of the data
  std::vector<std::string> names;  // one for each column, all empty without a header
};

Layout find_layout(std::string_view text, const TableOptions& options, const std::string& source);

}  // namespace assay::io
