#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "arguments.h"
#include "assay/core/error.h"
#include "assay/core/version.h"
#include "commands.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.help);
  for (const Command& inner : command.commands) add_command(*parser, inner);
  if (!command.run) {
    parser->callback([parser] {
      if (parser->get_subcommands().empty())
        throw InputError(
            fmt::format("Name one of its commands (see `assay {} --help`).", parser->get_name()));
    });
    return;
  }
  std::vector<const CLI::Option*> added;
  for (const Option& option : command.options) {
    CLI::Option* entry =
        option.placeholder.empty()
            ? parser->add_flag(option.names, option.help)
            : parser->add_option(option.names, option.help)->type_name(option.placeholder);
    if (option.repeatable) entry->take_all();
    if (option.repeatable && entry->get_positional()) entry->expected(-1)->allow_extra_args();
    added.push_back(entry->required(option.required));
  }
  parser->callback([added, run = command.run] {
    std::map<std::string, std::vector<std::string>> typed;
    for (const CLI::Option* option : added) typed[option->get_name()] = option->results();
    run(Arguments(std::move(typed)));
  });
}

int fail(std::string_view message, int status) {
  clear_progress();
  std::fputs(fmt::format("assay: {}\n", report::printable(message)).c_str(), stderr);
  return status;
}

std::vector<Command> list_commands() {
#if defined(ASSAY_DEMO)
  return {ssb_command(), info_command(), simulate_command()};
#elif defined(ASSAY_WITHOUT_FILES)
  return {qualify_command(), bench_command()};
#else
  const Command msrm{"msrm",
                     "Fit a shared response model to recordings on different clocks.",
                     {},
                     {},
                     {msrm_fit_command(), msrm_predict_command()}};
  return {ssb_command(),     info_command(),  simulate_command(), msrm,
          qualify_command(), bench_command(), compare_command(),  verify_command()};
#endif
}

void run(int argc, char** argv) {
  CLI::App app("Fast numerical engines that prove their results.", "assay");
  app.set_version_flag("--version", fmt::format("assay {}", version()));
  app.get_formatter()->column_width(36);
  app.require_subcommand(0, 1);
  for (const Command& command : list_commands()) add_command(app, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{} (see --help).", error.what()));
  }
  if (app.get_subcommands().empty())
    throw InputError(
        "Name a command: ssb, info, simulate, msrm, qualify, bench, compare or verify (see "
        "--help).");
}

}  // namespace
}  // namespace assay::cli

int main(int argc, char** argv) {
  using namespace assay::cli;  // NOLINT(google-build-using-namespace)
  try {
    catch_stop_signals();
    run(argc, argv);
    return std::fflush(stdout) == 0 ? 0 : fail("Cannot write to standard output.", kFailure);
  } catch (const Interrupted& stop) {
    fail("Interrupted.", kFailure);
    std::signal(stop.signal, SIG_DFL);
    std::raise(stop.signal);  // so that a shell's loop stops too
    return kFailure;
  } catch (const Failed&) {
    return kFailure;
  } catch (const assay::InputError& error) {
    return fail(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return fail("There is not enough memory for this job.", kBadInput);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailure);
  }
}
