#include "assay/jobs/msrm.h"
#include "commands.h"
#include "core/execution_fields.h"
#include "core/reject.h"
#include "io/outputs/outputs.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct MsrmPredictRequest {
  std::string model;
  std::string manifest;
  std::string folder;
  std::vector<std::string> targets;
  std::string source = "both";
  std::optional<double> step_s;
  Execution execution{.progress = show_progress};
  bool force = false;
  bool json = false;
};

Fields msrm_predict_options(MsrmPredictRequest& request) {
  return join(
      {{declare(request.model, {.meaning = "A model from `assay msrm fit`, or saved from Python",
                                .usage = "model FILE",
                                .required = true}),
        declare(request.manifest, {.meaning = "Its streams are used, and its settings are not",
                                   .usage = "manifest FILE",
                                   .required = true}),
        declare(request.folder, {.meaning = "Write a CSV file of each result there, and a report",
                                 .usage = "-o,--output FOLDER",
                                 .required = true}),
        option(request.targets, "--target PARTICIPANT:MODALITY", "Leave this out and predict it"),
        option(request.source, "--source within|across|both",
               "Predict from the participant's other modalities, the other participants, or both"),
        option(request.step_s, "--step SECONDS",
               "The spacing of a result that has no times of its own; by default, latent_dt or 1")},
       resource_fields(request.execution),
       {io::force_field(request.force), json_switch(request.json)}});
}

msrm::Donors parse_donors(const MsrmPredictRequest& request) {
  msrm::Donors donors{.source = msrm::parse_donor_source(request.source)};
  for (const std::string& text : request.targets) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos) reject("--target takes PARTICIPANT:MODALITY, not '{}'.", text);
    donors.targets.insert({text.substr(0, colon), text.substr(colon + 1)});
  }
  return donors;
}

void run_msrm_predict(MsrmPredictRequest& request) {
  leave_room_for_program(request.execution);
  const jobs::MsrmPredictOutcome outcome = jobs::run(
      jobs::MsrmPredictJob{request.model, request.manifest, request.folder, parse_donors(request),
                           request.step_s, request.execution, request.force});
  for (const std::string& warning : outcome.warnings) print_warning(warning);
  print_result(request.json ? outcome.json + "\n" : outcome.text);
}

}  // namespace

Command msrm_predict_command() {
  return make_command(
      "predict", "Predict streams, or infer the shared path, in the runs that a manifest lists.",
      msrm_predict_options, run_msrm_predict);
}

}  // namespace assay::cli
