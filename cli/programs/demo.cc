#include "commands.h"

namespace assay::cli {

std::vector<Command> list_commands() {
  return {ssb_command(),  ptycho_command(), live_command(),
          view_command(), info_command(),   simulate_command()};
}

}  // namespace assay::cli
