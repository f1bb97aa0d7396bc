#include "core/os/desktop.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <cstdlib>

#include "core/os/process.h"

namespace assay::os {

void open_in_browser(const std::filesystem::path& page) {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") || is_set("BROWSER"))
    start_and_leave({"xdg-open", page.string()});
}

void allow_quick_restart(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

// Linux keeps a nice value for each thread.
void lower_thread_priority(int steps) {
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + steps);
}

}  // namespace assay::os
