#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/io/table.h"

// How a table is laid out in its text.
namespace assay::io {

char find_separator(std::string_view text, const TableOptions& options, const std::string& source);

struct Layout {
  Index lines_above = 0;       // the title, header and units
  bool may_hide_data = false;  // some of those could be a row of data that was typed over
  std::vector<Table::Column> columns = {};
};

Layout find_layout(std::string_view text, char separator, std::optional<bool> has_header,
                   const std::string& source);

// "Time (ms)" and "time_ms" give "ms", and "time" gives "". Any other name gives nothing.
std::optional<std::string> unit_of_time_name(std::string_view name);

}  // namespace assay::io
