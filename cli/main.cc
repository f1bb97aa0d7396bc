#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include <algorithm>

#include "assay/core/error.h"
#include "assay/core/version.h"
#include "commands.h"
#include "core/text.h"
#include "help.h"
#include "report/text.h"
#include "terminal.h"
#include "typed_values.h"

namespace assay::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

CLI::Option* add_option(CLI::App& parser, const Field& field) {
  const std::vector<std::string_view> usage = split_at(field.about.usage, ' ');
  const std::string names(usage[0]);
  if (usage.size() == 1 && !is_given(field.get())) {
    const auto choose = [&field](std::int64_t votes) { field.set(votes > 0); };
    return parser.add_flag_function(names, choose, help_of(field));
  }
  if (usage.size() == 1) {
    const auto turn_over = [&field] { field.set(!std::get<bool>(field.get())); };
    return parser.add_flag_callback(names, turn_over, help_of(field));
  }
  const auto store = [&field, name = split_at(usage[0], ',').back()](const CLI::results_t& typed) {
    field.set(parse_typed(field, name, typed));
    return true;
  };
  CLI::Option* added = parser.add_option(names, store, help_of(field));
  added->type_name(std::string(usage[1]))->required(field.about.required);
  if (is_repeatable(field)) added->take_all();
  if (is_repeatable(field) && added->get_positional()) added->expected(-1)->allow_extra_args();
  return added;
}

bool is_in(const OptionGroup& group, const Field& field) {
  const auto names = split_at(split_at(field.about.usage, ' ')[0], ',');
  return std::ranges::find_first_of(names, split_at(group.flags, ' ')) != names.end();
}

// The groups are shown in the order of their first options.
void add_options(CLI::App& parser, const Command& command) {
  const std::vector<OptionGroup> groups = groups_of(command.name);
  parser.set_help_flag();
  for (const OptionGroup& group : groups) {
    for (const Field& field : command.options) {
      const auto has_it = [&](const OptionGroup& any) { return is_in(any, field); };
      if (group.flags.empty() ? std::ranges::none_of(groups, has_it) : has_it(group))
        add_option(parser, field)->group(std::string(group.title));
    }
  }
  parser.set_help_flag("-h,--help", "Print this help")->group(std::string(groups.back().title));
}

class ExampleFirst final : public CLI::Formatter {
  std::string make_description(const CLI::App* app) const override {
    return fmt::format("Example: assay {}\n\n{}\n", example_of(app->get_name()),
                       app->get_description());
  }
};

// The command must outlive the parsing.
void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.help);
  for (const Command& inner : command.commands) add_command(*parser, inner);
  add_options(*parser, command);
  if (command.run) return void(parser->callback(command.run));
  parser->callback([parser] {
    if (parser->get_subcommands().empty())
      throw InputError(
          fmt::format("Name one of its commands (see `assay {} --help`).", parser->get_name()));
  });
}

int fail(std::string_view message, int status) {
  clear_progress();
  std::fputs(fmt::format("assay: {}\n", report::printable(message)).c_str(), stderr);
  return status;
}

void run(int argc, char** argv) {
  CLI::App app("Fast numerical engines that prove their results.", "assay");
  app.set_version_flag("--version", fmt::format("assay {}", version()));
  app.formatter(std::make_shared<ExampleFirst>());
  app.get_formatter()->column_width(36);
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = list_commands();
  std::vector<std::string> names;
  for (const Command& command : commands) {
    add_command(app, command);
    names.emplace_back(command.name);
  }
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
        fmt::format("Name one of the commands {} (see --help).", fmt::join(names, ", ")));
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
    end_by_signal(stop.signal);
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
