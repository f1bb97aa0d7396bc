// `assay qualify` and `assay bench`, which differ only in whether they time.

#include "arguments.h"
#include "cases/suite.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

void run_suite(const Arguments& arguments, const std::function<void(cases::Suite&)>& fill) {
  if (arguments.has("--record")) qualify::prepare_folder(arguments.text("--record"));
  cases::Suite suite;
  const auto report = [&] {
    show_after_saving(
        [&] {
          if (arguments.has("--record")) suite.save(arguments.text("--record"));
        },
        [&] {
          print_result(arguments.has("--json") ? suite.json() + "\n"
                                               : suite.table(arguments.has("--markdown")));
        });
  };
  try {
    fill(suite);
  } catch (const Interrupted&) {
    report();
    throw;
  }
  report();
  if (suite.failed()) throw Failed{};
}

std::vector<Option> suite_options() {
  return {{"part", "PART", "One engine, such as ssb (default: all)"},
          {"--only", "TEXT", "Just the cases whose names contain this"},
          {"--device", "auto|cpu|cuda", "auto checks both, and times the CPU"},
          {"--threads", "N", "At most this many (default: one for each core)"},
          {"--memory", "SIZE", "Refuse work that needs more, such as 8G"},
          {"--record", "FOLDER", "Save each record there as JSON, Markdown and HTML"},
          {"--markdown", "", "Print the table as Markdown"},
          {"--json", "", "Print one JSON object"}};
}

Execution execution_of(const Arguments& arguments) {
  Execution execution = arguments.execution();
  execution.device = parse_device(arguments.text("--device", "auto"));
  return execution;
}

void run_qualify(const Arguments& arguments) {
  run_suite(arguments, [&](cases::Suite& suite) {
    cases::check_parity({arguments.text("part"), arguments.text("--only")}, execution_of(arguments),
                        suite);
  });
}

void run_bench(const Arguments& arguments) {
  run_suite(arguments, [&](cases::Suite& suite) {
    cases::run_benchmarks(
        {arguments.text("part"), arguments.text("--only"), arguments.whole("--pairs")},
        execution_of(arguments), suite);
  });
}

}  // namespace

Command qualify_command() {
  return {"qualify", "Check every tuned kernel against its reference, on this machine.",
          suite_options(), run_qualify};
}

Command bench_command() {
  std::vector<Option> options = suite_options();
  options.push_back({"--pairs", "N", "At least 6 (default: each case's own)"});
  return {"bench", "Time each kernel and job beside its baseline and this machine's limits.",
          options, run_bench};
}

}  // namespace assay::cli
