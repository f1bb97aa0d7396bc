#include <fmt/format.h>

#include "assay/jobs/msrm.h"
#include "commands.h"
#include "core/execution_fields.h"
#include "io/outputs/outputs.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct MsrmFitRequest {
  std::string manifest;
  std::string output;
  Execution execution{.progress = show_progress};
  bool force = false;
  bool json = false;
};

Fields msrm_fit_options(MsrmFitRequest& request) {
  Field device = device_field(request.execution);
  device.about.meaning = "The backend: cpu, cuda, or auto, which is the CPU";
  return join(
      {{declare(request.manifest, {.meaning = "JSON that lists the streams and the settings",
                                   .usage = "manifest FILE",
                                   .required = true}),
        declare(request.output, {.meaning = "The model; an HTML report goes beside it",
                                 .usage = "-o,--output MODEL.h5",
                                 .required = true}),
        device},
       resource_fields(request.execution),
       {io::force_field(request.force), json_switch(request.json)}});
}

void run_msrm_fit(MsrmFitRequest& request) {
  leave_room_for_program(request.execution);
  const jobs::MsrmFitOutcome outcome = jobs::run(
      jobs::MsrmFitJob{request.manifest, request.output, request.execution, request.force});
  for (const std::string& warning : outcome.warnings) print_warning(warning);
  if (request.json) return print_result(outcome.json + "\n");
  print_result(outcome.text + "\n");
  print_row("Saved", fmt::format("{}, {}", request.output, outcome.report.string()));
}

}  // namespace

Command msrm_fit_command() {
  return make_command("fit", "Fit the model that a manifest describes.", msrm_fit_options,
                      run_msrm_fit);
}

}  // namespace assay::cli
