#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

namespace assay::os {

int process_id();
std::filesystem::path executable_path();

// The folders in which programs are looked for. Some may be relative.
std::vector<std::filesystem::path> program_folders();

// The arguments that run `command` in the system's shell.
std::vector<std::string> in_shell(const std::string& command);

struct Launch {
  std::vector<std::string> arguments;  // the first is looked for on the path
  std::filesystem::path folder;
  std::string mark;              // "NAME=value", added to the environment
  std::filesystem::path output;  // for standard output, or empty to drop it
  std::filesystem::path errors;
};

struct Exit {
  bool by_signal;
  int code;  // the status, or the signal's number
};

// A process with no input, in a session of its own, so that it can be killed whole and cannot stop
// to wait for the terminal. Destroying this kills it and its group.
class Child {
 public:
  // Throws std::system_error.
  explicit Child(const Launch& launch);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Returns the moment it ends, or with nothing after `seconds`.
  [[nodiscard]] std::optional<Exit> wait(double seconds) const;

  // Whether any other process is alive in its session, or with its mark.
  [[nodiscard]] bool has_left_others() const;

  // Kills it and its group. Returns the processor time of it and of all that it waited for.
  double finish();

 private:
  std::string mark_;
  int pid_;  // 0 once it is finished
  std::shared_future<Exit> ended_;
};

// Starts a program that outlives this one, if it can be found.
void start_and_leave(const std::vector<std::string>& arguments);

// Kills every process that has inherited a Launch's mark, even one that has left its group.
void kill_marked(const std::string& mark);

}  // namespace assay::os
