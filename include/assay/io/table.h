#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

namespace assay::io {

// An empty row may be a missing sample or mere spacing. In a table that has times or row numbers it
// makes no difference, and is skipped. In any other this says what becomes of it.
enum class EmptyRows { refuse, keep, skip };

EmptyRows parse_empty_rows(std::string_view name);

struct TableOptions {
  // These three are worked out from the file unless they are given.
  std::optional<char> separator = {};
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
  EmptyRows empty_rows = EmptyRows::refuse;
  Index memory_bytes = 0;  // 0 means what is free
};

struct Table {
  struct Column {
    std::string name = {};   // empty without a header
    std::string unit = {};   // from a row of units
    std::string fault = {};  // about its first cell that is neither a number nor missing
    bool has_numbers = false;

    [[nodiscard]] bool is_empty() const { return !has_numbers && fault.empty(); }
  };

  std::string source;
  std::vector<Column> columns;
  Image<double> values;           // NaN where a cell is missing or is text
  std::vector<Index> lines = {};  // of each row, if the file is text
  std::vector<Index> kept_empty_lines = {};
  Index doubtful_title_lines = 0;  // if the text above the data could be rows that were typed over

  // By name in any letter case, or else by number from 1.
  [[nodiscard]] std::optional<Index> find(const std::string& name) const;
  [[nodiscard]] Index require(const std::string& name) const;

  // The column named "time", perhaps with a unit after it.
  [[nodiscard]] std::optional<Index> time_column() const;
  // An unnamed first column of whole numbers under a header, as pandas and R write it.
  [[nodiscard]] std::optional<Index> row_numbers() const;

  // Those with numbers, but for row numbers that say nothing. Without a header, also the empty ones
  // between them, so that the others keep their places.
  [[nodiscard]] std::vector<Index> data_columns() const;

  // These refuse a column with a fault. Times are converted by any unit that their column names.
  void require_numbers(std::span<const Index> chosen) const;
  [[nodiscard]] Image<double> select(std::span<const Index> chosen) const;
  [[nodiscard]] std::vector<double> seconds(Index column) const;

  // For messages: "column 'joy'" or "column 3", and "line 7" or "row 6".
  [[nodiscard]] std::string describe_column(Index column) const;
  [[nodiscard]] std::string describe_row(Index row) const;
};

// Such as "lines 2, 3, 4".
std::string describe_lines(std::span<const Index> lines);

// How many seconds a unit of time such as "ms" stands for.
std::optional<double> seconds_in(std::string_view unit);

// Reads delimited UTF-8 text, gzipped or not, or a .npy file of one or two dimensions. Any title
// above the header is skipped.
Table load_table(const std::filesystem::path& path, const TableOptions& options = {});

}  // namespace assay::io
