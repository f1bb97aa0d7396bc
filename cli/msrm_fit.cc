#include <fmt/core.h>

#include "arguments.h"
#include "assay/jobs/msrm.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

void run_msrm_fit(const Arguments& arguments) {
  jobs::MsrmFitJob job{arguments.text("manifest"), arguments.text("--output"),
                       arguments.execution()};
  job.execution.device = parse_device(arguments.text("--device", "auto"));
  const jobs::MsrmFitOutcome outcome = jobs::run(job);
  for (const std::string& warning : outcome.warnings) print_warning(warning);
  if (arguments.has("--json")) return print_result(outcome.json + "\n");
  print_result(outcome.text + "\n");
  print_row("Saved", fmt::format("{}, {}", job.output.string(), outcome.report.string()));
}

}  // namespace

Command msrm_fit_command() {
  return {"fit",
          "Fit the model that a manifest describes.",
          {{"manifest", "FILE", "JSON that lists the streams and the settings", true},
           {"-o,--output", "MODEL.h5", "The model; an HTML report goes beside it", true},
           {"--device", "auto|cpu|cuda", "auto is the CPU"},
           {"--threads", "N", "Default: one for each core"},
           {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
           {"--json", "", "Print one JSON object instead of the table"}},
          run_msrm_fit};
}

}  // namespace assay::cli
