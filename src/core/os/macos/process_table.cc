#include "core/os/process_table.h"

#include <crt_externs.h>
#include <libproc.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#include <algorithm>
#include <array>

#include "core/os/file.h"
#include "core/os/process.h"

namespace assay::os {

// proc_listallpids takes a size in bytes, and returns a count.
std::vector<int> list_processes() {
  constexpr int kStartedMeanwhile = 256;
  std::vector<int> pids(std::max(proc_listallpids(nullptr, 0), 0) + kStartedMeanwhile);
  pids.resize(
      std::max(proc_listallpids(pids.data(), static_cast<int>(pids.size() * sizeof(int))), 0));
  std::erase(pids, 0);  // the kernel, whose number stands for the caller in getsid and kill
  return pids;
}

// The environment follows the program's path and arguments.
std::string starting_environment(int pid) {
  std::array<int, 3> name{CTL_KERN, KERN_PROCARGS2, pid};
  std::size_t size = ARG_MAX;
  std::string text(size, '\0');
  if (sysctl(name.data(), name.size(), text.data(), &size, nullptr, 0) != 0) return {};
  text.resize(size);
  return text;
}

bool is_zombie(int pid) {
  proc_bsdinfo info{};
  return proc_pidinfo(pid, PROC_PIDTBSDINFO, 0, &info, sizeof info) <= 0 ||
         info.pbi_status == SZOMB;
}

// A shared library cannot name `environ` here.
char** own_environment() { return *_NSGetEnviron(); }

std::filesystem::path executable_path() {
  std::array<char, PROC_PIDPATHINFO_MAXSIZE> path{};
  if (proc_pidpath(process_id(), path.data(), path.size()) <= 0)
    throw std::system_error(last_error());
  return path.data();
}

}  // namespace assay::os
