#include "core/os/process_table.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

#include "core/os/process.h"
#include "core/text.h"

namespace assay::os {

namespace fs = std::filesystem;

namespace {

std::string read_about(int pid, const char* name) {
  std::ostringstream text;
  text << std::ifstream(fs::path("/proc") / std::to_string(pid) / name, std::ios::binary).rdbuf();
  return std::move(text).str();
}

}  // namespace

std::vector<int> list_processes() {
  std::vector<int> pids;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto pid = parse_number<int>(entry->path().filename().string())) pids.push_back(*pid);
  }
  return pids;
}

std::string starting_environment(int pid) { return read_about(pid, "environ"); }

// The state follows the program's name, which is in brackets.
bool is_zombie(int pid) {
  const std::string status = read_about(pid, "stat");
  const std::size_t name_end = status.rfind(')');
  return name_end == std::string::npos || status.compare(name_end, 3, ") Z") == 0;
}

char** own_environment() { return environ; }

fs::path executable_path() { return fs::read_symlink("/proc/self/exe"); }

}  // namespace assay::os
