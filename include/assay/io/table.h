#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "assay/core/image.h"

namespace assay::io {

// Each is worked out from the file unless it is given.
struct TableOptions {
  std::optional<char> separator = {};
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
};

struct Table {
  struct Column {
    std::string name = {};   // empty without a header
    std::string fault = {};  // about its first cell that is neither a number nor missing
    bool has_numbers = false;
  };

  std::string source;
  std::vector<Column> columns;
  Image<double> values;  // NaN where a cell is missing or is text

  // By name in any letter case, or else by number from 1.
  [[nodiscard]] std::optional<Index> find(const std::string& name) const;
  [[nodiscard]] Index require(const std::string& name) const;

  // All but the columns of text alone, and an unnamed first one that only counts the rows.
  [[nodiscard]] std::vector<Index> data_columns() const;

  // Refuses a column with a fault.
  [[nodiscard]] Image<double> select(std::span<const Index> chosen) const;
};

// Reads delimited UTF-8 text, or a .npy file of one or two dimensions. Empty rows and any title
// above the header are skipped.
Table load_table(const std::filesystem::path& path, const TableOptions& options = {});

}  // namespace assay::io
