#include "core/os/terminal.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>

namespace assay::os {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> pending_signal = 0;
std::atomic<Clock::time_point> first_signal_time;

// A later signal stops the process at once. One on the heels of the first is the same request,
// passed on by a parent such as make or timeout, and must not cut the cleaning up short.
void note_signal(int signal) {
  if (pending_signal == 0) {
    first_signal_time = Clock::now();
    pending_signal = signal;
  } else if (Clock::now() - first_signal_time.load() > std::chrono::seconds(1)) {
    end_by_signal(signal);
  }
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);  // as under nohup
  }
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails a write, like a full disk
}

int stop_signal() { return pending_signal; }

void end_by_signal(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace assay::os
