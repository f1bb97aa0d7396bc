#include "commands.h"

namespace assay::cli {

std::vector<Command> list_commands() { return {qualify_command(), bench_command()}; }

}  // namespace assay::cli
