#include "terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "report/text.h"

namespace assay::cli {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

std::atomic<int> pending_signal = 0;
std::atomic<Clock::time_point> first_signal_time;
bool line_is_open = false;

// A later signal stops the process at once. One on the heels of the first is the same request,
// passed on by a parent such as make or timeout, and must not cut the cleaning up short.
void note_signal(int signal) {
  if (pending_signal == 0) {
    first_signal_time = Clock::now();
    pending_signal = signal;
  } else if (Clock::now() - first_signal_time.load() > milliseconds(1000)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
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

void stop_if_asked() {
  if (pending_signal != 0) throw Interrupted{pending_signal};
}

void show_progress(std::string_view stage, double fraction) {
  stop_if_asked();
  static const bool kTerminal = isatty(STDERR_FILENO) != 0;
  static auto due = Clock::now() + milliseconds(kTerminal ? 500 : 2000);
  if (Clock::now() < due) return;
  due = Clock::now() + milliseconds(kTerminal ? 100 : 5000);
  const std::string line = fmt::format("{}: {:3.0f}%", stage, 100 * fraction);
  std::fputs((kTerminal ? "\r\033[K" + line : line + "\n").c_str(), stderr);
  line_is_open = kTerminal;
}

void clear_progress() {
  if (line_is_open) std::fputs("\r\033[K", stderr);
  line_is_open = false;
}

void print_row(std::string_view label, std::string_view value) {
  clear_progress();
  fmt::print("{:<16}{}\n", label, report::printable(value));
}

void print_note(std::string_view note) {
  clear_progress();
  std::fputs((report::printable(note) + "\n").c_str(), stderr);
}

void print_warning(std::string_view warning) { print_note(fmt::format("warning: {}", warning)); }

void print_result(std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::runtime_error("Cannot write to standard output.");
}

void show_after_saving(const std::function<void()>& save, const std::function<void()>& show) {
  try {
    save();
  } catch (const std::exception&) {
    show();
    throw;
  }
  show();
}

}  // namespace assay::cli
