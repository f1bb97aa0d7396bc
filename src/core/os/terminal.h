#pragma once

namespace assay::os {

// From now on an interrupt, a hang-up or a request to end is only noted, for `stop_signal`.
void catch_stop_signals();
// The first that came, or 0.
int stop_signal();
// Ends the process as an uncaught signal does, so that a shell's loop stops too.
void end_by_signal(int signal);

bool errors_go_to_terminal();

}  // namespace assay::os
