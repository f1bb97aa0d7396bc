#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "assay/qualify/limits.h"
#include "assay/qualify/record.h"

namespace assay::cases {

struct Entry {
  qualify::Record record;
  std::vector<std::optional<qualify::Utilisation>> utilisations = {};  // by size, for a kernel
  bool lacked_gpu = false;
};

// The records of many plans. It is filled as they finish, so an interruption loses none.
struct Suite {
  std::vector<Entry> entries;
  std::optional<qualify::Limits> limits;  // only benchmarks have them
  bool finished = false;

  [[nodiscard]] bool failed() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string table(bool markdown) const;
  void save(const std::filesystem::path& folder) const;
};

struct Selection {
  std::string part;               // empty for all of them
  std::string only = {};          // just the plans whose names contain this
  std::optional<int> pairs = {};  // in place of each plan's own
};

void check_parity(const Selection& selection, const Execution& execution, Suite& suite);
void run_benchmarks(const Selection& selection, const Execution& execution, Suite& suite);

}  // namespace assay::cases
