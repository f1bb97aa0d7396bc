#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "assay/io/table.h"
#include "assay/msrm/data.h"

// A stream on its way from a table to the model.
namespace assay::jobs {

// One entry of a manifest's "streams".
struct StreamEntry {
  std::string participant;
  std::string run;
  std::string modality;
  std::filesystem::path file;
  std::optional<std::string> time = {};
  std::optional<double> step = {};
  double start = 0;
  std::optional<std::vector<std::string>> columns = {};
  std::optional<double> above = {};
  bool mask_missing = false;
  std::optional<io::EmptyRows> empty_rows = {};
  io::TableOptions table = {};
};

class Recording {
 public:
  Recording(StreamEntry entry, std::vector<std::string>& warnings);

  [[nodiscard]] const StreamEntry& entry() const { return entry_; }
  [[nodiscard]] Index bytes() const { return 9 * table_.values.shape.size(); }

  // Of the features; nothing if the table has no header.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<std::string> names_with_values() const;

  // Leaves out the named columns that are empty here, unless they are `wanted` in any letter case.
  void drop_empty_columns(const std::vector<std::string>& wanted,
                          std::vector<std::string>& warnings);

  // Puts the features in the order of `wanted`, which are those of `owner`.
  void arrange(const std::vector<std::string>& wanted, std::string_view owner);

  msrm::Stream to_stream() &&;

 private:
  void choose_columns(std::optional<Index> time, std::vector<std::string>& warnings);
  void count_time(std::optional<Index> clock, std::vector<std::string>& warnings);
  void read_time(Index column, std::vector<std::string>& warnings);
  [[noreturn]] void refuse_missing(Index row, Index column) const;

  StreamEntry entry_;
  io::Table table_;
  std::vector<Index> columns_;  // of the table, for each feature
  std::vector<Index> rows_;     // of the table, for each time
  std::vector<double> times_;
};

}  // namespace assay::jobs
