#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "assay/qualify/compare.h"

namespace assay::qualify {

inline constexpr double kBuildTimeoutS = 7200;

// The stage that holds a command's processor time.
inline constexpr const char* kProcessor = "cpu";

// Two commands for `sh -c`, in which {size} stands for the size and {out} for a fresh folder. The
// files left there are the outputs, and one named `fallback` declares a fallback. If there are
// none, the output is what the command prints, under the name `stdout`.
struct Commands {
  std::string baseline;
  std::string candidate;

  // With either revision, each side runs in a copy of the repository. A side with none gets the
  // working tree as it is, less what git ignores.
  std::string baseline_rev = {};
  std::string candidate_rev = {};
  std::string build = {};  // run once in each copy, before anything is frozen

  std::vector<std::string> ignore = {};  // globs for outputs not to gate and files not to freeze

  // The arrays in an output file, if it is of a known format. Other files are compared as bytes.
  std::function<std::optional<Arrays>(const std::filesystem::path&)> read_arrays = {};
};

// Runs in the current folder. `settings` gives all of the plan but its sides. No process that a
// command starts outlives the call.
Record compare(const Commands& commands, Plan settings, const Options& options = {});

}  // namespace assay::qualify
