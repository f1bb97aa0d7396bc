#include "core/os/desktop.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>

#include "core/os/process.h"

namespace assay::os {

void open_in_browser(const std::filesystem::path& page) {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
#ifdef __APPLE__
  if (!is_set("SSH_CONNECTION")) start_and_leave({"open", page.string()});
#else
  if (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") || is_set("BROWSER"))
    start_and_leave({"xdg-open", page.string()});
#endif
}

void allow_quick_restart(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

// Linux keeps a nice value for each thread, and macOS a class of service.
void lower_thread_priority(int steps) {
#ifdef __APPLE__
  pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, std::max(-steps, QOS_MIN_RELATIVE_PRIORITY));
#else
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + steps);
#endif
}

}  // namespace assay::os
