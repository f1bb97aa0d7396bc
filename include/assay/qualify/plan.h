#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "assay/core/error.h"
#include "assay/core/execution.h"
#include "assay/qualify/gate.h"
#include "assay/qualify/run.h"

namespace assay::qualify {

inline constexpr int kMinPairs = 6;  // fewer have no 95% interval
inline constexpr int kMaxPairs = 100000;
inline constexpr int kMaxSizes = 1000;

struct Side {
  std::string name;
  std::function<void(Run&)> run;
  std::vector<std::filesystem::path> files = {};  // sources and binaries; a folder means all in it
  std::string flags = {};                         // whatever else defines this side
  std::string backend = {};                       // if given, every run must report it by `ran_on`
};

struct Plan {
  std::string name;
  Side baseline;
  Side candidate;
  std::vector<Index> sizes = {};  // empty for work that has no size

  // Called once for each size, before either side runs. What it returns is hashed as the inputs.
  std::function<Arrays(Index size)> set_up = {};
  std::vector<std::filesystem::path> input_files = {};
  // Hashed too, but a change while the comparison runs only draws a warning.
  std::vector<std::filesystem::path> watched_files = {};

  Gate gate = {};
  // In place of `gate`, for the outputs that match these globs. The longest glob wins.
  std::map<std::string, Gate> gates = {};
  bool needs_output = true;     // false allows timing with nothing to gate
  bool gate_every_run = false;  // and not only before and after the timing

  std::string stage = kWhole;  // whose time decides
  int pairs = 20;
  double min_effect = 0.02;
  double min_sample_s = 0.005;  // quicker work is repeated until one timing lasts this long
  double timeout_s = 600;       // for one run; a function is judged when it returns
  std::uint64_t seed = 1;       // of the order of the blocks
};

struct FileHash {
  std::string role;  // "baseline", "candidate", "input" or "watched"
  std::string path;
  std::string sha256;
  std::string stamp;       // size, inode and change time, which spare hashing a large file twice
  bool temporary = false;  // it was removed after the comparison, so it cannot be verified
};

// A plan as it stood when it was frozen.
struct Manifest {
  std::map<std::string, std::string> plan;
  std::map<std::string, std::string> machine;
  std::vector<FileHash> files;
  std::string digest;  // of all the above

  [[nodiscard]] std::string json() const;
  static Manifest from_json(std::string_view text);
};

// Throws InputError for a plan that cannot run, or a file that cannot be read.
Manifest freeze(const Plan& plan, const Progress& progress = {});

}  // namespace assay::qualify
