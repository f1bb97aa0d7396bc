#include "commands.h"

namespace assay::cli {

std::vector<Command> list_commands() {
  const Command msrm{.name = "msrm",
                     .help = "Fit a shared response model to recordings on different clocks.",
                     .commands = {msrm_fit_command(), msrm_predict_command()}};
  return {ssb_command(),     ptycho_command(), live_command(),     view_command(),
          export_command(),  info_command(),   simulate_command(), msrm,
          qualify_command(), bench_command(),  compare_command(),  verify_command()};
}

}  // namespace assay::cli
