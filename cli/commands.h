#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/fields.h"

namespace assay::cli {

struct Command {
  const char* name;
  const char* help;
  Fields options = {};
  std::function<void()> run = {};
  std::vector<Command> commands = {};  // with these, it has no options and no `run`
};

// A command whose options fill a Request, which is then handed to `run`.
template <typename Request>
Command make_command(const char* name, const char* help, Fields (*declare_options)(Request&),
                     void (*run)(Request&)) {
  const auto request = std::make_shared<Request>();
  return {.name = name, .help = help, .options = declare_options(*request), .run = [request, run] {
            run(*request);
          }};
}

// An option that only the command has.
template <typename T>
Field option(T& member, std::string_view usage, std::string_view meaning) {
  return declare(member, {.meaning = meaning, .usage = usage});
}

inline Field json_switch(bool& json) { return option(json, "--json", "Print one JSON object"); }

// Thrown once a failed gate has been reported, to exit with status 1.
struct Failed {};

// The commands of this program.
std::vector<Command> list_commands();

Command bench_command();
Command compare_command();
Command info_command();
Command msrm_fit_command();
Command msrm_predict_command();
Command qualify_command();
Command simulate_command();
Command ssb_command();
Command verify_command();

}  // namespace assay::cli
