#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "assay/qualify/run.h"

namespace assay::qualify {

struct Job {
  std::vector<std::string> arguments;  // the first is looked for on the path
  std::filesystem::path folder;
  double timeout_s;
  bool capture = false;         // keep standard output
  bool must_end_whole = false;  // whether leaving a process behind is a fault
};

struct Ending {
  Cause cause = Cause::none;  // or `crash`, `timeout`, `background` or `no_output`
  std::string complaint;      // as for a Failure, with the end of standard error
  std::string output;
  double seconds = 0;  // from its start to its end, by the clock that was given
  double processor_seconds = 0;
};

// A temporary folder and the processes that were run for it. Neither outlives the workspace, even
// a process that has left its group.
class Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  // Calls `poll` many times a second while it waits; that may throw.
  [[nodiscard]] Ending run(const Job& job, const std::function<void()>& poll,
                           const Clock& clock = {}) const;

 private:
  std::filesystem::path folder_;
  std::string mark_;  // starts an entry of the environment, which descendants inherit
  mutable Index runs_ = 0;
};

// Like remove_all, but for folders that a command made read-only too. Never throws.
void remove_tree(const std::filesystem::path& path);

// The last `most` bytes of a file, on one line.
std::string tail_of(const std::filesystem::path& file, Index most);

}  // namespace assay::qualify
