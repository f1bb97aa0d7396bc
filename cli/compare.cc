#include <fmt/core.h>

#include "arguments.h"
#include "assay/io/load.h"
#include "assay/qualify/commands.h"
#include "commands.h"
#include "terminal.h"

namespace assay::cli {
namespace {

qualify::Commands read_commands(const Arguments& arguments) {
  for (const char* revision : {"--baseline-rev", "--candidate-rev"}) {
    if (arguments.has(revision) && arguments.text(revision).empty())
      throw InputError(fmt::format("{} is empty.", revision));
  }
  if (!arguments.has("--candidate") && !arguments.has("--baseline-rev") &&
      !arguments.has("--candidate-rev")) {
    throw InputError("--candidate is required, unless a revision is given (see --help).");
  }
  return {.baseline = arguments.text("--baseline"),
          .candidate = arguments.text("--candidate", arguments.text("--baseline")),
          .baseline_rev = arguments.text("--baseline-rev"),
          .candidate_rev = arguments.text("--candidate-rev"),
          .build = arguments.text("--build"),
          .ignore = arguments.all("--ignore"),
          .read_arrays = io::load_arrays};
}

qualify::Plan read_plan(const Arguments& arguments) {
  qualify::Plan plan;
  plan.name = arguments.text("--name");
  plan.sizes = arguments.wholes("--sizes");
  for (const std::string& path : arguments.all("--input")) plan.input_files.emplace_back(path);
  plan.gate = qualify::parse_gate(arguments.text("--gate", "bitwise"));
  plan.needs_output = arguments.has("--gate");
  plan.pairs = arguments.whole("--pairs").value_or(plan.pairs);
  plan.min_effect = arguments.fraction("--min-effect").value_or(plan.min_effect);
  plan.timeout_s = arguments.number("--timeout").value_or(plan.timeout_s);
  plan.seed = arguments.whole("--seed").value_or(1);
  return plan;
}

void run(const Arguments& arguments) {
  const qualify::Commands commands = read_commands(arguments);
  const qualify::Plan plan = read_plan(arguments);
  if (arguments.has("--record")) qualify::prepare_folder(arguments.text("--record"));

  // Saved first, since a closed terminal or pipe may be what interrupted it.
  const auto report = [&](const qualify::Record& record) {
    show_after_saving(
        [&] {
          if (!arguments.has("--record")) return;
          print_note(fmt::format("Saved {}, with .md and .html beside it.",
                                 record.save(arguments.text("--record")).json.string()));
        },
        [&] {
          for (const std::string& warning : record.warnings) print_warning(warning);
          print_result(arguments.has("--json") ? record.json() + "\n" : record.table());
        });
  };
  const qualify::Record record =
      qualify::compare(commands, plan, {.progress = show_progress, .on_interrupt = report});
  report(record);
  if (record.verdict() == qualify::Verdict::disqualified) throw Failed{};
}

}  // namespace

Command compare_command() {
  return {
      "compare",
      "Decide whether one command is right, and faster than another.",
      {{"--baseline", "CMD", "For sh -c. {size} is the size, and {out} a fresh folder", true},
       {"--candidate", "CMD", "Likewise. With a revision, the default is the same command"},
       {"--gate", "GATE", "For the files in {out}: bitwise (default), ulp=N or atol=A,rtol=R"},
       {"--pairs", "N", "At least 6 (default 20)"},
       {"--min-effect", "2%", "The smallest change that matters"},
       {"--sizes", "1,8,512", "Each gets a verdict of its own"},
       {"--baseline-rev", "REV", "Run the baseline in a copy of this git revision"},
       {"--candidate-rev", "REV", "Likewise. A side with none gets a copy of the working tree"},
       {"--build", "CMD", "Run once in each copy"},
       {"--input", "PATH", "A file or folder to freeze too; repeatable", false, true},
       {"--ignore", "GLOB", "Outputs not to gate, files not to freeze; repeatable", false, true},
       {"--timeout", "S", "For one run (default 600)"},
       {"--seed", "N", "Of the order of the runs"},
       {"--name", "TEXT", "The record's title"},
       {"--record", "FOLDER", "Save the record there as JSON, Markdown and HTML"},
       {"--json", "", "Print the record as one JSON object"}},
      run};
}

}  // namespace assay::cli
