#include "terminal.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "report/text.h"

namespace assay::cli {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

bool line_is_open = false;

}  // namespace

void stop_if_asked() {
  if (const int signal = os::stop_signal()) throw Interrupted{signal};
}

void show_progress(std::string_view stage, double fraction) {
  stop_if_asked();
  static const bool kTerminal = os::errors_go_to_terminal();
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
