#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/qualify/plan.h"

namespace assay::qualify {

inline constexpr int kRecordFormatVersion = 1;

// `passed` is for gates that were checked with no timing.
enum class Verdict { faster, equivalent, inconclusive, slower, disqualified, not_run, passed };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Cause cause);

// Two timings, one straight after the other. In calibration the baseline plays both parts.
struct Pair {
  bool candidate_first = false;
  Times baseline;
  Times candidate;
};

struct Estimate {
  double ratio = 0;  // the median of the candidate's time over the baseline's
  std::array<double, 2> interval{};
  double confidence = 0;  // the interval's exact coverage, at least 0.95
  double baseline_s = 0;  // medians
  double candidate_s = 0;
};

// The comparison at one size.
struct Case {
  std::optional<Index> size;
  Verdict verdict = Verdict::not_run;
  Cause cause = Cause::none;
  std::string reason;
  std::string inputs_sha256;
  std::vector<Check> checks;
  double min_effect = 0;  // the plan's, raised by calibration
  std::optional<Estimate> estimate;
  std::optional<Estimate> calibration;
  std::map<std::string, Estimate> stages;  // those that both sides timed
  std::array<Index, 2> repeats{1, 1};      // runs in one timing of the baseline and the candidate
  std::vector<Pair> pairs;
  std::vector<Pair> calibration_pairs;
};

struct RecordPaths {
  std::filesystem::path json;
  std::filesystem::path markdown;
  std::filesystem::path html;
};

struct Record {
  std::string name;
  std::string started;  // UTC, in ISO 8601
  std::string assay_version;
  bool interrupted = false;
  std::vector<std::string> warnings;
  std::vector<Case> cases;
  Manifest manifest;

  // One disqualified size decides, or else one slower. Faster needs one such size and the rest
  // equivalent.
  [[nodiscard]] Verdict verdict() const;

  // Among the sizes that have the overall verdict, the one with the highest ratio.
  [[nodiscard]] const Case& deciding_case() const;

  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string markdown() const;
  [[nodiscard]] std::string html() const;

  // Writes STEM.json, .md and .html. An earlier record is never replaced: the next is STEM-2.
  RecordPaths save(const std::filesystem::path& folder,  // NOLINT(modernize-use-nodiscard)
                   const std::string& stem = "record") const;

  // One sentence for each hashed file that has changed, and one if the manifest was edited.
  [[nodiscard]] std::vector<std::string> verify(const Progress& progress = {}) const;

  static Record from_json(std::string_view text);
};

Record load(const std::filesystem::path& file);

// `path` if it is a file; for a folder, the records saved in it.
std::vector<std::filesystem::path> find_records(const std::filesystem::path& path);

// Makes the folder, and throws InputError unless a record can be saved in it.
void prepare_folder(const std::filesystem::path& folder);

}  // namespace assay::qualify
