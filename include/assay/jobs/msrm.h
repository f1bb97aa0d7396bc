#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "assay/core/execution.h"
#include "assay/msrm/bayesian.h"
#include "assay/msrm/columns.h"
#include "assay/msrm/donors.h"
#include "assay/msrm/scores.h"

// Shared response models from file to file, as `assay msrm` does it. Link assay::msrm_jobs.
namespace assay::jobs {

struct MsrmManifest {
  enum class Kind { r, map, posterior };

  Kind model = Kind::map;
  std::string settings = "{}";  // JSON, for that model's parse_settings
  bool standardize = true;      // R-MSRM always does
  msrm::Data data = {};
  std::vector<std::filesystem::path> files = {};  // all that were read, the manifest first
  std::vector<msrm::ColumnNames> columns = {};    // of the streams whose tables have a header
  std::vector<std::string> warnings = {};
};

// Named columns are put in the order that a model was `fitted` in, or else in that of the first
// run.
MsrmManifest read_msrm_manifest(const std::filesystem::path& path, const Execution& execution = {},
                                const std::vector<msrm::ColumnNames>& fitted = {});

struct MsrmFitJob {
  std::filesystem::path manifest;
  std::filesystem::path output;  // the report goes beside it
  Execution execution = {};
  bool force = false;  // as in assay/io/save.h
};

struct MsrmFitOutcome {
  std::variant<msrm::Model, msrm::bayesian::Model> model;
  std::filesystem::path report = {};
  std::vector<std::string> warnings = {};
  std::string json = {};  // these two say what was found, for a program and for a terminal
  std::string text = {};
};

// A fit that has not converged is saved, with a warning. No input is overwritten.
MsrmFitOutcome run(const MsrmFitJob& job);

struct MsrmPredictJob {
  std::filesystem::path model;
  std::filesystem::path manifest;  // only its streams are used
  std::filesystem::path folder;
  msrm::Donors donors = {};  // with no targets, the shared path is inferred from all streams
  // For what has no times of its own. By default R-MSRM's latent_dt, or 1 for the GP.
  std::optional<double> step_s = {};
  Execution execution = {};
  bool force = false;  // as in assay/io/save.h
};

// Without a modality it is a path, and without a participant too it is everybody's.
struct MsrmPrediction {
  std::string participant;
  std::string run;
  std::string modality;
  std::vector<double> times = {};
  msrm::Matrix mean = {};                   // time by feature or factor, and NaN where not valid
  msrm::Matrix sd = {};                     // R-MSRM has none
  std::optional<msrm::Scores> scores = {};  // if the manifest lists the target in this run
  std::filesystem::path file = {};
  std::vector<std::string> names = {};  // of the features, if their table had a header
};

struct MsrmPredictOutcome {
  std::vector<MsrmPrediction> predictions;
  std::filesystem::path report = {};
  std::string json = {};
  std::string text = {};
  std::vector<std::string> warnings = {};
};

// Writes a CSV file for each prediction, and a report.
MsrmPredictOutcome run(const MsrmPredictJob& job);

}  // namespace assay::jobs
