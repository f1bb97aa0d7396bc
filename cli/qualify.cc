// `assay qualify` and `assay bench`, which differ only in whether they time.

#include "cases/suite.h"
#include "commands.h"
#include "core/execution_fields.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct SuiteRequest {
  cases::Selection selection;
  Execution execution{.progress = show_progress};
  std::optional<std::string> record;
  bool markdown = false;
  bool json = false;
};

Fields qualify_options(SuiteRequest& request) {
  Field device = device_field(request.execution);
  device.about.meaning = "auto, cpu or cuda; auto checks both, and times the CPU";
  return join(
      {{option(request.selection.part, "part PART", "One engine, such as ssb; by default, all"),
        option(request.selection.only, "--only TEXT", "Just the cases whose names contain this"),
        device},
       resource_fields(request.execution),
       {option(request.record, "--record FOLDER",
               "Save each record there as JSON, Markdown and HTML"),
        option(request.markdown, "--markdown", "Print the table as Markdown"),
        json_switch(request.json)}});
}

Fields bench_options(SuiteRequest& request) {
  return join(
      {qualify_options(request),
       {option(request.selection.pairs, "--pairs N",
               "How many pairs of runs to time, at least 6; by default, each case's own")}});
}

template <auto kFill>
void run_suite(SuiteRequest& request) {
  if (request.record) qualify::prepare_folder(*request.record);
  cases::Suite suite;
  const auto report = [&] {
    show_after_saving(
        [&] {
          if (request.record) suite.save(*request.record);
        },
        [&] { print_result(request.json ? suite.json() + "\n" : suite.table(request.markdown)); });
  };
  try {
    kFill(request.selection, request.execution, suite);
  } catch (const Interrupted&) {
    report();
    throw;
  }
  report();
  if (suite.failed()) throw Failed{};
}

}  // namespace

Command qualify_command() {
  return make_command("qualify", "Check every tuned kernel against its reference, on this machine.",
                      qualify_options, run_suite<cases::check_parity>);
}

Command bench_command() {
  return make_command("bench",
                      "Time each kernel and job beside its baseline and this machine's limits.",
                      bench_options, run_suite<cases::run_benchmarks>);
}

}  // namespace assay::cli
