#include "qualify/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <sstream>

#include "core/reject.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;
using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollEvery{20};

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// In a session of its own, so that it can be killed whole and cannot stop to wait for the terminal.
pid_t spawn(const Job& job, const std::string& mark, const fs::path& output,
            const fs::path& errors) {
  std::vector<std::string> environment{mark};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addchdir_np(&actions, job.folder.c_str());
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
  const int error =
      posix_spawnp(&pid, job.arguments[0].c_str(), &actions, &attributes,
                   pointers_to(job.arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) errno = error;
  return error == 0 ? pid : -1;
}

// A child, and a thread that waits for it, so that its end is seen at once and not at the next
// poll.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {
    ended_ = std::async(std::launch::async, [pid] {
      siginfo_t info{};
      // Left unreaped, it keeps its group's number from being used again.
      while (waitid(P_PID, pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
      return info;
    });
  }
  ~Child() {
    kill(-pid_, SIGKILL);
    if (ended_.valid()) ended_.wait();
    waitpid(pid_, nullptr, 0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  std::optional<siginfo_t> wait(double timeout_s, const std::function<void()>& poll) {
    const auto start = steady_clock::now();
    while (ended_.wait_for(kPollEvery) != std::future_status::ready) {
      if (std::chrono::duration<double>(steady_clock::now() - start).count() > timeout_s)
        return std::nullopt;
      poll();
    }
    return ended_.get();
  }

 private:
  pid_t pid_;
  std::future<siginfo_t> ended_;
};

std::string read_all(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(text).str();
}

}  // namespace

Workspace::Workspace() {
  std::error_code error;
  std::string pattern = fs::absolute(fs::temp_directory_path(error) / "assay_XXXXXX");
  if (error || mkdtemp(pattern.data()) == nullptr)
    reject("Cannot make a temporary folder; set TMPDIR to one that can be written.");
  folder_ = fs::canonical(pattern);
  mark_ = fmt::format("ASSAY_RUN_{}_{}=1", getpid(), pattern.substr(pattern.size() - 6));
}

Workspace::~Workspace() {
  kill_marked();
  remove_tree(folder_);
}

void Workspace::kill_marked() const {
  constexpr int kMostSweeps = 100;  // a process may fork between being found and being killed
  bool found = true;
  for (int sweep = 0; found && sweep < kMostSweeps; ++sweep) {
    found = false;
    std::error_code error;
    for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
         entry.increment(error)) {
      const auto pid =
          static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
      if (pid <= 0 || read_all(entry->path() / "environ").find(mark_) == std::string::npos)
        continue;
      found |= kill(pid, SIGKILL) == 0;
    }
  }
}

Ending Workspace::run(const Job& job, const std::function<void()>& poll, const Clock& clock) const {
  const fs::path output = job.capture ? folder_ / "stdout" : "/dev/null";
  const fs::path errors = folder_ / "stderr";
  const double start = clock ? clock() : 0;
  const pid_t pid = spawn(job, mark_, output, errors);
  if (pid < 0) {
    return {Cause::crash,
            fmt::format("could not start {} in {}: {}", job.arguments[0], job.folder.string(),
                        std::generic_category().message(errno)),
            {}};
  }
  Ending ending;
  std::optional<siginfo_t> end;
  {
    Child child(pid);
    end = child.wait(job.timeout_s, poll);
    if (clock) ending.seconds = clock() - start;
  }
  if (!end) {
    kill_marked();
    return {Cause::timeout, fmt::format("ran past its limit of {:g} s", job.timeout_s), {}};
  }
  if (end->si_code != CLD_EXITED || end->si_status != 0) {
    const std::string last_words = tail_of(errors, 300);
    ending.cause = Cause::crash;
    ending.complaint = end->si_code == CLD_EXITED
                           ? fmt::format("exited with status {}", end->si_status)
                           : fmt::format("was killed by signal {}", end->si_status);
    if (!last_words.empty()) ending.complaint += ": " + last_words;
  }
  if (job.capture) ending.output = read_all(output);
  return ending;
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  const auto unlock = [&](const fs::path& folder) {
    if (fs::is_directory(fs::symlink_status(folder, error)))
      fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, error);
  };
  unlock(path);
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    unlock(entry->path());
  }
  fs::remove_all(path, error);
}

std::string tail_of(const fs::path& file, Index most) {
  std::error_code error;
  const auto size = static_cast<Index>(fs::file_size(file, error));
  if (error) return {};
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(std::max<Index>(size - most, 0));
  std::string line = size > most ? "..." : "";
  std::string word;
  if (size > most) stream >> word;  // it may start within a character
  while (stream >> word && std::ssize(line) < 2 * most) line += (line.empty() ? "" : " ") + word;
  return line;
}

}  // namespace assay::qualify
