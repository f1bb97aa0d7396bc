#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

// The rows and cells of delimited text.
namespace assay::io {

inline constexpr char kNoSeparator = '\0';
inline constexpr std::size_t kSampleRows = 400;

struct Row {
  Index line = 0;
  std::vector<std::string> cells = {};  // none on a blank line

  [[nodiscard]] bool is_empty() const { return std::ranges::all_of(cells, &std::string::empty); }
};
using Rows = std::vector<Row>;

// Visits the rows until `visit` returns false. A space as the separator stands for any run of them.
// Returns false if the text ends inside quotes.
bool for_each_row(std::string_view text, char separator, const std::function<bool(Row&)>& visit);

// The first rows that are not empty.
Rows sample_rows(std::string_view text, char separator);

// The commonest width among rows with a number in them. Later rows win a tie.
std::size_t usual_width(const Rows& rows);

bool is_number(const std::string& cell);

}  // namespace assay::io
