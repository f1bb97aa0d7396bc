#include "terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>

namespace assay::cli {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

std::atomic<int> pending_signal = 0;
bool line_is_open = false;

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { pending_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;  // a second signal stops the process at once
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

std::string printable(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    safe += code < 0x20 || code == 0x7F ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return safe;
}

void print_row(std::string_view label, std::string_view value) {
  clear_progress();
  fmt::print("{:<16}{}\n", label, printable(value));
}

void print_warning(std::string_view warning) {
  clear_progress();
  fmt::print(stderr, "warning: {}\n", printable(warning));
}

}  // namespace assay::cli
