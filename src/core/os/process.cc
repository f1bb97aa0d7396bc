#include "core/os/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "core/os/process_table.h"

namespace assay::os {

namespace fs = std::filesystem;

namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Launch& launch) {
  const fs::path output = launch.output.empty() ? "/dev/null" : launch.output;
  std::vector<std::string> environment{launch.mark};
  for (char** entry = own_environment(); *entry != nullptr; ++entry)
    environment.emplace_back(*entry);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, launch.errors.c_str(), kWrite, 0600);
  // glibc has this only from 2.29. Before, a shell enters the folder and then becomes the program.
  using AddChdir = int (*)(posix_spawn_file_actions_t*, const char*);
  std::vector<std::string> arguments = launch.arguments;
  if (void* add_chdir = dlsym(RTLD_DEFAULT, "posix_spawn_file_actions_addchdir_np")) {
    reinterpret_cast<AddChdir>(add_chdir)(&actions, launch.folder.c_str());
  } else {
    arguments.insert(arguments.begin(),
                     {"sh", "-c", R"(cd "$0" && exec "$@")", fs::absolute(launch.folder)});
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes,
                                 pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  return pid;
}

// Left unreaped, the process keeps its group's number from being used again.
Exit await_exit(pid_t pid) {
  siginfo_t info{};
  while (waitid(P_PID, pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
  return {info.si_code != CLD_EXITED, info.si_status};
}

bool bears_mark(pid_t pid, const std::string& mark) {
  return starting_environment(pid).find(mark) != std::string::npos;
}

}  // namespace

int process_id() { return getpid(); }

std::vector<fs::path> program_folders() {
  const char* search = std::getenv("PATH");
  std::istringstream entries(search == nullptr ? "" : search);
  std::vector<fs::path> folders;
  for (std::string entry; std::getline(entries, entry, ':');) folders.emplace_back(entry);
  return folders;
}

std::vector<std::string> in_shell(const std::string& command) { return {"sh", "-c", command}; }

// A thread waits for the process, so that its end is seen at once and not at the next poll.
Child::Child(const Launch& launch)
    : mark_(launch.mark),
      pid_(spawn(launch)),
      ended_(std::async(std::launch::async, await_exit, pid_)) {}

Child::~Child() { finish(); }

double Child::finish() {
  if (pid_ == 0) return 0;
  kill(-pid_, SIGKILL);
  ended_.wait();
  rusage usage{};
  wait4(std::exchange(pid_, 0), nullptr, 0, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

bool Child::has_left_others() const {
  return std::ranges::any_of(list_processes(), [&](pid_t other) {
    return other != pid_ && (getsid(other) == pid_ ? !is_zombie(other) : bears_mark(other, mark_));
  });
}

std::optional<Exit> Child::wait(double seconds) const {
  const auto status = ended_.wait_for(std::chrono::duration<double>(seconds));
  return status == std::future_status::ready ? std::optional(ended_.get()) : std::nullopt;
}

void start_and_leave(const std::vector<std::string>& arguments) try {
  spawn({arguments, "/", "ASSAY_LEFT=1", {}, "/dev/null"});
} catch (const std::system_error&) {
  return;
}

void kill_marked(const std::string& mark) {
  constexpr int kMostSweeps = 100;  // a process may fork between being found and being killed
  bool found = !mark.empty();       // every environment contains the empty text
  for (int sweep = 0; found && sweep < kMostSweeps; ++sweep) {
    found = false;
    for (const pid_t pid : list_processes()) {
      if (bears_mark(pid, mark)) found |= kill(pid, SIGKILL) == 0;
    }
  }
}

}  // namespace assay::os
