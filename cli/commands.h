#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "assay/core/execution.h"
#include "core/fields.h"
#include "core/memory.h"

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

// The program itself and its libraries count against a limit that was given.
inline void leave_room_for_program(Execution& execution) {
  constexpr Index kProgramBytes = Index{32} << 20;
  if (execution.memory_bytes == 0) return;
  require_memory("assay itself, which counts against a --memory such as 2G,", kProgramBytes + 1,
                 execution.memory_bytes);
  execution.memory_bytes -= kProgramBytes;
}

// Thrown once a failed gate has been reported, to exit with status 1.
struct Failed {};

// The commands of this program.
std::vector<Command> list_commands();

Command bench_command();
Command compare_command();
Command export_command();
Command info_command();
Command live_command();
Command msrm_fit_command();
Command msrm_predict_command();
Command ptycho_command();
Command qualify_command();
Command simulate_command();
Command ssb_command();
Command verify_command();
Command view_command();

}  // namespace assay::cli
