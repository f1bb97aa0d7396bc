#include <fmt/format.h>

#include "assay/io/load.h"
#include "assay/qualify/commands.h"
#include "commands.h"
#include "core/reject.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct CompareRequest {
  qualify::Commands commands;
  qualify::Plan plan;
  std::optional<std::string> candidate;
  std::optional<std::string> baseline_rev;
  std::optional<std::string> candidate_rev;
  std::optional<std::string> gate;
  std::vector<std::string> inputs;
  std::optional<std::string> record;
  std::string measure = "wall";
  bool fail_if_slower = false;
  bool json = false;
};

Fields compare_options(CompareRequest& request) {
  qualify::Commands& commands = request.commands;
  qualify::Plan& plan = request.plan;
  return {
      declare(commands.baseline,
              {.meaning = "A command for sh -c, where {size} is the size and {out} a fresh folder",
               .usage = "--baseline CMD",
               .required = true}),
      option(request.candidate, "--candidate CMD",
             "Likewise. With a revision, the default is the same command"),
      option(request.gate, "--gate GATE",
             "For the files in {out}, or else what is printed: bitwise (default), ulp=N or "
             "atol=A,rtol=R"),
      option(plan.pairs, "--pairs N", "How many pairs of runs to time; at least 6"),
      declare(plan.min_effect, {.meaning = "The smallest change that matters",
                                .usage = "--min-effect 2%",
                                .unit = "share"}),
      option(request.measure, "--measure wall|cpu",
             "Judge by the time on the clock, or by processor time"),
      option(request.fail_if_slower, "--fail-if-slower", "Exit with 1 for the verdict slower too"),
      option(plan.sizes, "--sizes 1,8,512", "Each gets a verdict of its own"),
      option(request.baseline_rev, "--baseline-rev REV",
             "Run the baseline in a copy of this git revision"),
      option(request.candidate_rev, "--candidate-rev REV",
             "Likewise. A side with none gets a copy of the working tree"),
      option(commands.build, "--build CMD", "Run once in each copy"),
      option(request.inputs, "--input PATH", "A file or folder to freeze too"),
      option(commands.ignore, "--ignore GLOB",
             "Outputs not to gate, such as stdout, and files not to freeze"),
      option(plan.timeout_s, "--timeout S", "The longest that one run may take"),
      option(plan.seed, "--seed N", "The seed of the order of the runs"),
      option(plan.name, "--name TEXT", "The record's title"),
      option(request.record, "--record FOLDER", "Save the record there as JSON, Markdown and HTML"),
      json_switch(request.json)};
}

void complete(CompareRequest& request) {
  if (request.baseline_rev == "") reject("--baseline-rev is empty.");
  if (request.candidate_rev == "") reject("--candidate-rev is empty.");
  if (!request.candidate && !request.baseline_rev && !request.candidate_rev)
    reject("--candidate is required, unless a revision is given (see --help).");
  qualify::Commands& commands = request.commands;
  commands.candidate = request.candidate.value_or(commands.baseline);
  commands.baseline_rev = request.baseline_rev.value_or("");
  commands.candidate_rev = request.candidate_rev.value_or("");
  commands.read_arrays = io::load_arrays;
  request.plan.input_files.assign(request.inputs.begin(), request.inputs.end());
  request.plan.gate = qualify::parse_gate(request.gate.value_or("bitwise"));
  constexpr std::array<std::string_view, 2> kMeasures{"wall", qualify::kProcessor};
  if (find_choice("measure", kMeasures, request.measure) == 1)
    request.plan.stage = qualify::kProcessor;
  request.plan.needs_output = request.gate.has_value();
}

void run_compare(CompareRequest& request) {
  complete(request);
  if (request.record) qualify::prepare_folder(*request.record);

  // Saved first, since a closed terminal or pipe may be what interrupted it.
  const auto report = [&](const qualify::Record& record) {
    show_after_saving(
        [&] {
          if (!request.record) return;
          print_note(fmt::format("Saved {}, with .md and .html beside it.",
                                 record.save(*request.record).json.string()));
        },
        [&] {
          for (const std::string& warning : record.warnings) print_warning(warning);
          print_result(request.json ? record.json() + "\n" : record.table());
        });
  };
  const qualify::Record record = qualify::compare(
      request.commands, request.plan, {.progress = show_progress, .on_interrupt = report});
  report(record);
  if (record.verdict() == qualify::Verdict::disqualified ||
      (request.fail_if_slower && record.verdict() == qualify::Verdict::slower))
    throw Failed{};
}

}  // namespace

Command compare_command() {
  return make_command("compare", "Decide whether one command is right, and faster than another.",
                      compare_options, run_compare);
}

}  // namespace assay::cli
