// The memory limits that containers and batch systems set.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "core/os/memory.h"
#include "core/text.h"

namespace assay::os {
namespace {

namespace fs = std::filesystem;

struct Version {
  std::string_view file_system;
  std::string_view controller;  // as /proc/self/cgroup names it
  std::array<const char*, 2> limits;
  std::array<const char*, 2> used;  // page cache is given up on demand, so it is left out
};

constexpr std::array<Version, 2> kVersions{
    {{"cgroup",
      "memory",
      {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
      {"total_rss", "total_shmem"}},
     {"cgroup2", "", {"memory.max", "memory.high"}, {"anon", "shmem"}}}};

bool lists(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> all = split_at(names, ',');
  return std::ranges::find(all, name) != all.end();
}

// Each line is "number:controllers:path".
std::optional<fs::path> own_group(const fs::path& root, const Version& version) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = split_at(line, ':');
    if (fields.size() >= 3 && lists(fields[1], version.controller))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

// A group's limit binds all below it. In a container the mount may start part of the way down.
Index free_under(const fs::path& mount, fs::path group, const Version& version) {
  Index free = kUnlimited;
  if (group.empty() || *group.begin() == "..") group = ".";
  for (;; group = group.parent_path()) {
    Index used = 0;
    for (const char* key : version.used)
      used += read_number(mount / group / "memory.stat", key).value_or(0);
    for (const char* name : version.limits) {
      if (const auto limit = read_number(mount / group / name))
        free = std::min(free, *limit - used);
    }
    if (group.empty()) return free;
  }
}

Index number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : parse_number<int>(text).value_or(0);
}

}  // namespace

Index free_in_container(const fs::path& root) {
  Index free = kUnlimited;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(" - cgroup") == std::string::npos) continue;
    // The fourth and fifth fields are what is mounted and where. The last three are its file
    // system, source and options.
    const std::vector<std::string_view> fields = split_at(line, ' ');
    for (const Version& version : kVersions) {
      if (fields.size() < 9 || fields.end()[-3] != version.file_system ||
          !(version.controller.empty() || lists(fields.back(), version.controller))) {
        continue;
      }
      if (const auto group = own_group(root, version)) {
        free = std::min(free, free_under(root / fs::path(fields[4]).relative_path(),
                                         group->lexically_relative(fields[3]), version));
      }
    }
  }
  return free;
}

// SLURM may enforce it by watching the job, with no control group. Its unit is the mebibyte.
Index free_in_batch_job() {
  Index allowed = number_in_environment("SLURM_MEM_PER_NODE");
  if (allowed <= 0)
    allowed =
        number_in_environment("SLURM_MEM_PER_CPU") * number_in_environment("SLURM_CPUS_ON_NODE");
  return allowed > 0 && allowed < kUnlimited >> 20 ? (allowed << 20) - resident_bytes()
                                                   : kUnlimited;
}

}  // namespace assay::os
