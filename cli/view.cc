#include "page_request.h"

namespace assay::cli {
namespace {

struct ViewRequest {
  std::vector<std::string> inputs;
  std::string folder;
  live::ViewJob job;
};

Fields view_options(ViewRequest& request) {
  return join({{declare(request.inputs, {.meaning = "A scan, a result, or a folder of them",
                                         .usage = "input PATH",
                                         .required = true}),
                option(request.folder, "-o,--output FOLDER",
                       "Where the page saves; by default, beside the input")},
               page_options(request.job.recipe, request.job.page)});
}

void run_view(ViewRequest& request) {
  live::ViewJob& job = request.job;
  settle_options(job.recipe.job, job.recipe.loading);
  job.inputs.assign(request.inputs.begin(), request.inputs.end());
  job.folder = request.folder;
  live::view(job, observe_in_terminal());
}

}  // namespace

Command view_command() {
  return make_command("view", "Look around scans and results in the browser, until Ctrl-C.",
                      view_options, run_view);
}

}  // namespace assay::cli
