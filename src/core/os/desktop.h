#pragma once

#include <filesystem>

// What a program with a page in the browser needs of the system.
namespace assay::os {

// Shows a file in the user's browser, which outlives this process. Nothing without a desktop.
void open_in_browser(const std::filesystem::path& page);

// Lets a server take its port again at once after a restart, but never share it.
void allow_quick_restart(int socket);

// The calling thread, and those that it starts, then give way to others, by this many of nice's
// steps.
void lower_thread_priority(int steps);

}  // namespace assay::os
