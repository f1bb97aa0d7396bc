#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/image.h"

// Numbers as people and spreadsheets write them.
namespace assay::io {

struct Number {
  double value;
  char decimal = 0;         // the mark that it has or implies, if any
  bool doubtful = false;    // as "1,234" is, whose mark may group thousands instead
  bool has_groups = false;  // set apart by the other mark
};

bool is_missing(std::string_view cell);

// With a decimal point or comma, and any thousands set apart by the other, a space or an
// apostrophe.
std::optional<Number> parse_cell(std::string_view cell);

// Decides from all of a file's numbers what the marks in the doubtful ones mean.
class DecimalMarks {
 public:
  DecimalMarks(std::optional<char> given, char separator, std::size_t columns);

  // False for a number that contradicts the mark that was given.
  bool see(const Number& number, Index line, std::size_t column);

  // The mark that groups thousands, or 0. Throws if the file could be read in two ways.
  [[nodiscard]] char thousands_mark(const std::string& source) const;

 private:
  struct Mark {
    Index line = 0;  // where it is first seen
    bool certain = false;
  };
  struct Column {
    bool has_point = false;
    bool has_hundreds = false;  // with no mark, as a whole number is until it needs grouping
  };

  std::optional<char> given_;
  char separator_;
  Mark point_;
  Mark comma_;
  bool has_groups_ = false;
  std::vector<Column> columns_;
};

}  // namespace assay::io
