#include "arguments.h"
#include "assay/jobs/msrm.h"
#include "commands.h"
#include "core/reject.h"
#include "terminal.h"

namespace assay::cli {
namespace {

msrm::Target parse_target(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos) reject("--target takes PARTICIPANT:MODALITY, not '{}'.", text);
  return {text.substr(0, colon), text.substr(colon + 1)};
}

void run_msrm_predict(const Arguments& arguments) {
  jobs::MsrmPredictJob job{
      .model = arguments.text("model"),
      .manifest = arguments.text("manifest"),
      .folder = arguments.text("--output"),
      .donors = {.source = msrm::parse_donor_source(arguments.text("--source", "both"))},
      .step_s = arguments.number("--step"),
      .execution = arguments.execution()};
  for (const std::string& text : arguments.all("--target"))
    job.donors.targets.insert(parse_target(text));
  const jobs::MsrmPredictOutcome outcome = jobs::run(job);
  print_result(arguments.has("--json") ? outcome.json + "\n" : outcome.text);
}

}  // namespace

Command msrm_predict_command() {
  return {"predict",
          "Predict streams, or infer the shared path, in the runs that a manifest lists.",
          {{"model", "FILE", "From `assay msrm fit`, or saved from Python", true},
           {"manifest", "FILE", "Its streams are used, and its settings are not", true},
           {"-o,--output", "FOLDER", "For a CSV file of each result, and a report", true},
           {"--target", "PARTICIPANT:MODALITY", "Leave this out and predict it; may be repeated",
            false, true},
           {"--source", "within|across|both",
            "The target's own other modalities, the others', or both (default)"},
           {"--step", "SECONDS", "For what has no times of its own; default: latent_dt, or 1"},
           {"--threads", "N", "Default: one for each core"},
           {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
           {"--json", "", "Print one JSON object instead of the table"}},
          run_msrm_predict};
}

}  // namespace assay::cli
