#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

// Commands declare their arguments through this, so that only main.cc compiles CLI11.
namespace assay::cli {

class Arguments;

struct Option {
  std::string names;        // "--voltage", "-o,--output", or "input" for a positional one
  std::string placeholder;  // empty for a flag
  std::string help;
  bool required = false;
  bool repeatable = false;
};

struct Command {
  std::string name;
  std::string help;
  std::vector<Option> options;
  std::function<void(const Arguments&)> run;
  std::vector<Command> commands = {};  // with these, it has no options and no `run`
};

// Thrown once a failed gate has been reported, to exit with status 1.
struct Failed {};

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
