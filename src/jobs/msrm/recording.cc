#include "jobs/msrm/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/reject.h"
#include "core/text.h"

namespace assay::jobs {
namespace {

io::Table load(const StreamEntry& entry) {
  if (entry.step && entry.time) reject("Give a 'time' column or a 'step', not both.");
  io::TableOptions options = entry.table;
  options.empty_rows =
      entry.time ? io::EmptyRows::skip : entry.empty_rows.value_or(io::EmptyRows::keep);
  return io::load_table(entry.file, options);
}

// A step stands for every row's time, so the table's own clock must show none lost or moved.
void require_even(const io::Table& table, Index clock) {
  const auto gap = [&](Index row) {
    return table.values(row, clock) - table.values(row - 1, clock);
  };
  std::vector<double> gaps;
  for (Index row = 1; row < table.values.shape.rows; ++row) {
    if (!std::isnan(gap(row))) gaps.push_back(gap(row));
  }
  if (gaps.empty()) return;
  std::ranges::nth_element(gaps, gaps.begin() + (std::ssize(gaps) - 1) / 2);
  const double usual = gaps[(gaps.size() - 1) / 2];
  for (Index row = 1; row < table.values.shape.rows; ++row) {
    if (!(gap(row) < 0 || (usual > 0 && std::abs(gap(row) - usual) > 0.75 * usual))) continue;
    reject(
        "In {} of {}, {} follows {} on {}, so rows are lost or out of order, and a 'step' would "
        "give them wrong times. Put them back, or use a 'time' column.",
        table.describe_column(clock), table.source, table.values(row, clock),
        table.values(row - 1, clock), table.describe_row(row));
  }
}

bool holds_truth_values(const io::Table::Column& column) {
  const std::string fault = lower_case(column.fault);
  return !column.has_numbers && (fault.ends_with("'true'") || fault.ends_with("'false'"));
}

}  // namespace

Recording::Recording(StreamEntry entry, std::vector<std::string>& warnings)
    : entry_(std::move(entry)), table_(load(entry_)), rows_(table_.values.shape.rows) {
  std::iota(rows_.begin(), rows_.end(), 0);
  const std::optional<Index> time =
      entry_.time ? table_.require(*entry_.time) : table_.time_column();
  if (!entry_.step && !time)
    reject("{} has no column 'time'; name its 'time' column, or give a 'step'.", table_.source);
  choose_columns(time, warnings);
  if (entry_.step) {
    count_time(time && table_.columns[*time].has_numbers ? time : table_.row_numbers(), warnings);
  } else {
    read_time(*time, warnings);
  }
  for (double& seconds : times_) seconds += entry_.start;
}

void Recording::choose_columns(std::optional<Index> time, std::vector<std::string>& warnings) {
  if (entry_.columns) {
    for (const std::string& name : *entry_.columns) columns_.push_back(table_.require(name));
  } else {
    columns_ = table_.data_columns();
    for (Index c = 0; c < std::ssize(table_.columns); ++c) {
      const io::Table::Column& column = table_.columns[c];
      if (column.is_empty() && !column.name.empty()) columns_.push_back(c);
      if (!holds_truth_values(column)) continue;
      warnings.push_back(fmt::format("In {}, {} was left out. Write 1 and 0 for true and false.",
                                     table_.source, table_.describe_column(c)));
    }
    std::ranges::sort(columns_);
    std::erase(columns_, time.value_or(-1));
    std::erase(columns_, table_.row_numbers().value_or(-1));
  }
  if (columns_.empty()) reject("{} has no columns of values.", table_.source);
  table_.require_numbers(columns_);
}

void Recording::count_time(std::optional<Index> clock, std::vector<std::string>& warnings) {
  if (clock) require_even(table_, *clock);
  for (const Index row : rows_) times_.push_back(static_cast<double>(row) * *entry_.step);
  if (!table_.kept_empty_lines.empty() && !entry_.empty_rows) {
    warnings.push_back(fmt::format(
        "{} has empty rows, on {}. They are masked and keep their times; if they are mere spacing, "
        "set \"empty_rows\": \"skip\".",
        table_.source, io::describe_lines(table_.kept_empty_lines)));
  }
  if (table_.doubtful_title_lines > 0) {
    warnings.push_back(fmt::format(
        "The text down to line {} of {} was taken for a title or header, so it takes no time.",
        table_.doubtful_title_lines, table_.source));
  }
}

void Recording::read_time(Index column, std::vector<std::string>& warnings) {
  const std::vector<double> seconds = table_.seconds(column);
  std::erase_if(rows_, [&](Index row) {
    if (!std::isnan(seconds[row])) return false;
    if (std::ranges::all_of(columns_, [&](Index c) { return std::isnan(table_.values(row, c)); }))
      return true;
    reject("In {}, {} has values but no time.", table_.source, table_.describe_row(row));
  });
  const auto time_of = [&](Index row) { return seconds[row]; };
  if (const auto early = std::ranges::is_sorted_until(rows_, {}, time_of); early != rows_.end()) {
    warnings.push_back(fmt::format("The rows of {} were sorted by time, which goes back on {}.",
                                   table_.source, table_.describe_row(*early)));
    std::ranges::stable_sort(rows_, {}, time_of);
  }
  if (const auto twin = std::ranges::adjacent_find(rows_, {}, time_of); twin != rows_.end()) {
    reject("The times in {} must be strictly increasing, but {} and {} both have {}.",
           table_.source, table_.describe_row(twin[0]), table_.describe_row(twin[1]),
           table_.values(*twin, column));
  }
  for (const Index row : rows_) times_.push_back(seconds[row]);
}

std::vector<std::string> Recording::names() const {
  std::vector<std::string> names;
  for (const Index c : columns_) names.push_back(table_.columns[c].name);
  if (std::ranges::all_of(names, &std::string::empty)) names.clear();
  return names;
}

std::vector<std::string> Recording::names_with_values() const {
  std::vector<std::string> names;
  for (const Index c : columns_) {
    const io::Table::Column& column = table_.columns[c];
    if (!column.name.empty() && !column.is_empty()) names.push_back(column.name);
  }
  return names;
}

void Recording::drop_empty_columns(const std::vector<std::string>& wanted,
                                   std::vector<std::string>& warnings) {
  if (entry_.columns) return;
  std::set<std::string> kept{""};
  for (const std::string& name : wanted) kept.insert(lower_case(name));
  std::erase_if(columns_, [&](Index c) {
    const io::Table::Column& column = table_.columns[c];
    if (!column.is_empty() || kept.contains(lower_case(column.name))) return false;
    warnings.push_back(fmt::format("In {}, {} is empty, and was left out.", table_.source,
                                   table_.describe_column(c)));
    return true;
  });
  if (columns_.empty()) reject("{} has no columns of values.", table_.source);
}

void Recording::arrange(const std::vector<std::string>& wanted, std::string_view owner) {
  std::vector<Index> arranged;
  for (const Index i :
       msrm::match_columns(wanted, owner, names(), table_.source, entry_.columns.has_value()))
    arranged.push_back(columns_[i]);
  columns_ = std::move(arranged);
}

void Recording::refuse_missing(Index row, Index column) const {
  if (!table_.kept_empty_lines.empty()) {
    reject(
        "{} has empty rows, on {}. Set \"mask_missing\": true if they are missing samples, or "
        "\"empty_rows\": \"skip\" if they are mere spacing.",
        table_.source, io::describe_lines(table_.kept_empty_lines));
  }
  reject(
      "In {} of {}, {} has an empty cell or NaN. Set \"mask_missing\": true to leave such values "
      "out.",
      table_.describe_column(column), table_.source, table_.describe_row(row));
}

msrm::Stream Recording::to_stream() && {
  msrm::Matrix values({std::ssize(rows_), std::ssize(columns_)});
  msrm::Flags mask;
  for (Index i = 0; const Index row : rows_) {
    for (const Index column : columns_) {
      double& value = values.values[i] = table_.values(row, column);
      if (std::isnan(value)) {
        if (!entry_.mask_missing) refuse_missing(row, column);
        mask.resize(values.values.size(), 1);
        mask[i] = 0;
      } else if (entry_.above) {
        value = value > *entry_.above ? 1 : 0;
      }
      ++i;
    }
  }
  table_.values = {};
  msrm::Stream stream = msrm::make_stream(entry_.participant, entry_.run, entry_.modality,
                                          std::move(times_), std::move(values), std::move(mask));
  stream.describe_feature =
      [table = std::make_shared<io::Table>(std::move(table_)),
       columns = std::make_shared<std::vector<Index>>(std::move(columns_))](Index feature) {
        return fmt::format("{} of {}", table->describe_column(columns->at(feature)), table->source);
      };
  return stream;
}

}  // namespace assay::jobs
