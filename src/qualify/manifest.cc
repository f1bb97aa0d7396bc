#include "qualify/manifest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/os/file.h"
#include "core/reject.h"
#include "qualify/hash.h"
#include "qualify/machine.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

using Entries = std::map<std::string, std::string>;

Entries describe(const Plan& plan) {
  Entries entries{{"name", plan.name},
                  {"sizes", fmt::format("{}", fmt::join(plan.sizes, ","))},
                  {"gate", plan.gate.text()},
                  {"needs_output", fmt::format("{}", plan.needs_output)},
                  {"gate_every_run", fmt::format("{}", plan.gate_every_run)},
                  {"stage", plan.stage},
                  {"pairs", std::to_string(plan.pairs)},
                  {"min_effect", fmt::format("{}", plan.min_effect)},
                  {"min_sample_s", fmt::format("{}", plan.min_sample_s)},
                  {"timeout_s", fmt::format("{}", plan.timeout_s)},
                  {"seed", std::to_string(plan.seed)}};
  for (const auto& [output, gate] : plan.gates) entries["gate for " + output] = gate.text();
  for (const auto& [role, side] : {std::pair<std::string, const Side*>{"baseline", &plan.baseline},
                                   {"candidate", &plan.candidate}}) {
    entries[role] = side->name;
    entries[role + "_flags"] = side->flags;
    entries[role + "_backend"] = side->backend;
  }
  std::erase_if(entries, [](const auto& entry) { return entry.second.empty(); });
  return entries;
}

// Each file's path, with the first role that names it.
Entries list_files(const Plan& plan) {
  Entries roles;
  const auto add = [&](const char* role, const std::vector<fs::path>& paths) {
    for (const fs::path& given : paths) {
      std::error_code error;
      const fs::path path = fs::absolute(given, error);
      if (!fs::is_directory(path, error)) {
        roles.emplace(path, role);
        continue;
      }
      for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
           entry.increment(error)) {
        const fs::path name = entry->path().filename();
        std::error_code dangling;
        if (name == ".git" || name == "__pycache__") entry.disable_recursion_pending();
        if (entry->is_regular_file(dangling)) roles.emplace(entry->path(), role);
      }
      if (error) reject("Cannot list the folder {}: {}.", path.string(), error.message());
    }
  };
  add("baseline", plan.baseline.files);
  add("candidate", plan.candidate.files);
  add("input", plan.input_files);
  add(kWatched, plan.watched_files);
  return roles;
}

// Empty for a small file, which is quick to hash and may be rewritten within one tick of the clock.
std::string stamp_of(const std::string& path) {
  constexpr std::uintmax_t kLargeBytes = 16 << 20;
  std::error_code absent;
  return fs::file_size(path, absent) < kLargeBytes ? "" : os::change_stamp(path);
}

void note_differences(std::string_view owner, const Entries& frozen, const Entries& current,
                      std::vector<std::string>& sentences) {
  Entries all = frozen;
  all.insert(current.begin(), current.end());
  for (const auto& entry : all) {
    const auto value = [&](const Entries& entries) {
      const auto found = entries.find(entry.first);
      return found == entries.end() ? "nothing" : found->second;
    };
    if (value(frozen) == value(current)) continue;
    sentences.push_back(fmt::format("The {}'s {} changed after freezing, from {} to {}.", owner,
                                    entry.first, value(frozen), value(current)));
  }
}

}  // namespace

void validate(const Plan& plan) {
  if (!plan.baseline.run || !plan.candidate.run) reject("Both sides need something to run.");
  require_range("number of pairs", plan.pairs, kMinPairs, kMaxPairs);
  if (!(plan.min_effect >= 0 && plan.min_effect < 1)) {
    reject("The smallest effect must be at least 0% and below 100%, not {:g}%.",
           100 * plan.min_effect);
  }
  require_range("shortest timing", plan.min_sample_s, 0, 3600, "seconds");
  if (!(plan.timeout_s > 0)) reject("The time limit must be positive, not {:g}.", plan.timeout_s);
  require_range("number of sizes", static_cast<double>(plan.sizes.size()), 0, kMaxSizes);
  std::set<Index> seen;
  for (const Index size : plan.sizes) {
    if (size < 0) reject("A size cannot be {}.", size);
    if (!seen.insert(size).second) reject("The size {} is listed twice.", size);
  }
  parse_gate(plan.gate.text());
  for (const auto& [output, gate] : plan.gates) parse_gate(gate.text());
}

Manifest freeze(const Plan& plan, const Progress& progress) {
  validate(plan);
  Manifest manifest{describe(plan), describe_machine(), {}, {}};
  for (const auto& [path, role] : list_files(plan)) {
    const std::string stamp = stamp_of(path);
    const auto hash = hash_file(path, progress);
    if (!hash && role != kWatched) reject("Cannot read the {} file {}.", role, path);
    if (hash) manifest.files.push_back({role, path, *hash, stamp});
  }
  manifest.digest = digest_of(manifest);
  return manifest;
}

std::optional<std::string> change_in(const FileHash& file, bool trust_stamp,
                                     const Progress& progress) {
  if (trust_stamp && !file.stamp.empty() && file.stamp == stamp_of(file.path)) return std::nullopt;
  const auto hash = hash_file(file.path, progress);
  if (hash == file.sha256) return std::nullopt;
  return hash ? "has changed" : "is missing";
}

Changes find_changes(const Plan& plan, const Manifest& frozen, const Progress& progress) {
  Changes changes;
  if (digest_of(frozen) != frozen.digest)
    changes.disqualifying.emplace_back("The manifest was edited after freezing.");
  note_differences("plan", frozen.plan, describe(plan), changes.disqualifying);
  note_differences("machine", frozen.machine, describe_machine(), changes.disqualifying);

  const auto note = [&](const std::string& role, const std::string& path, std::string_view change) {
    (role == kWatched ? changes.watched : changes.disqualifying)
        .push_back(fmt::format("Since freezing, the {} file {} {}.", role, path, change));
  };
  Entries added = list_files(plan);
  for (const FileHash& file : frozen.files) {
    added.erase(file.path);
    if (const auto change = change_in(file, true, progress)) note(file.role, file.path, *change);
  }
  for (const auto& [path, role] : added) {
    if (role != kWatched) note(role, path, "was added");
  }
  return changes;
}

}  // namespace assay::qualify
