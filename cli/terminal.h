#pragma once

#include <functional>
#include <string_view>

#include "core/os/terminal.h"

namespace assay::cli {

// Thrown by `show_progress` once a stop signal has come, so that unfinished files are removed.
struct Interrupted {
  int signal;
};

using os::catch_stop_signals;
using os::end_by_signal;

void stop_if_asked();

// On standard error, once the work has taken a while: one changing line on a terminal, and a line
// every few seconds otherwise.
void show_progress(std::string_view stage, double fraction);
void clear_progress();

void print_row(std::string_view label, std::string_view value);
void print_note(std::string_view note);
void print_warning(std::string_view warning);
void print_result(std::string_view text);

// Printing can end the process, if its pipe has closed, and saving can fail. Neither loses the
// other.
void show_after_saving(const std::function<void()>& save, const std::function<void()>& show);

}  // namespace assay::cli
