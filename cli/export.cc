#include "assay/jobs/export.h"

#include "commands.h"
#include "io/outputs/outputs.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct ExportRequest {
  std::string result;
  std::string output;
  jobs::ExportJob job;
};

Fields export_options(ExportRequest& request) {
  return {
      declare(request.result, {.meaning = "A result of assay ssb or assay ptycho",
                               .usage = "result FILE",
                               .required = true}),
      declare(request.job.to, {.meaning = "The optics for ptyrad, phaser, py4dstem, quantem or "
                                          "abtem; or the image as hspy or mrc",
                               .usage = "--to NAME",
                               .required = true}),
      declare(request.output, {.meaning = "A folder for the optics, or the image's file",
                               .usage = "-o,--output PATH",
                               .required = true}),
      option(request.job.slices, "--slices", "Write a reconstruction's slices, and not their sum"),
      io::force_field(request.job.force)};
}

void run_export(ExportRequest& request) {
  request.job.path = request.output;
  for (const std::filesystem::path& path :
       jobs::export_result(std::filesystem::path(request.result), request.job))
    print_row("Saved", path.string());
}

}  // namespace

Command export_command() {
  return make_command("export", "Hand a result's optics or its image on to another program.",
                      export_options, run_export);
}

}  // namespace assay::cli
