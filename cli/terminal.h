#pragma once

#include <string>
#include <string_view>

namespace assay::cli {

// Thrown by `show_progress` once a stop signal has come, so that unfinished files are removed.
struct Interrupted {
  int signal;
};

void catch_stop_signals();
void stop_if_asked();

// On standard error, once the work has taken a while: one changing line on a terminal, and a line
// every few seconds otherwise.
void show_progress(std::string_view stage, double fraction);
void clear_progress();

// Names come from files and from users, so control characters are spelled out.
std::string printable(std::string_view text);

void print_row(std::string_view label, std::string_view value);
void print_warning(std::string_view warning);

}  // namespace assay::cli
