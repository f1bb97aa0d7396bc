#include <algorithm>
#include <map>

#include "assay/jobs/ssb.h"
#include "core/reject.h"

namespace assay::jobs {
namespace {

namespace fs = std::filesystem;

// The stem, and then the folders from the nearest up.
std::vector<std::string> name_parts(const fs::path& path) {
  std::string stem = path.stem().string();
  if (stem.ends_with("_master")) stem.resize(stem.size() - 7);
  std::vector<std::string> parts{stem};
  for (fs::path folder = path.parent_path(); folder.has_filename(); folder = folder.parent_path())
    parts.push_back(folder.filename().string());
  return parts;
}

}  // namespace

std::vector<fs::path> name_results(std::span<const fs::path> inputs, const fs::path& folder) {
  std::vector<fs::path> paths;
  std::map<fs::path, int> mentions;
  std::map<fs::path, int> namesakes;
  const auto bare = [](const fs::path& path) { return path.parent_path() / name_parts(path)[0]; };
  for (const fs::path& input : inputs) {
    paths.push_back((fs::absolute(input) / "").lexically_normal().parent_path());
    if (++mentions[paths.back()] > 1) reject("{} is named twice.", input.string());
    ++namesakes[bare(paths.back())];
  }
  std::vector<std::vector<std::string>> parts;
  std::vector<std::string> names;
  for (const fs::path& path : paths) {
    parts.push_back(name_parts(path));
    names.push_back(namesakes[bare(path)] > 1 ? path.filename().string() : parts.back()[0]);
  }
  for (std::size_t level = 1;; ++level) {
    std::map<std::string, int> uses;
    for (const std::string& name : names) ++uses[name];
    if (uses.size() == names.size()) break;
    bool grown = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (uses[names[i]] == 1 || level >= parts[i].size()) continue;
      names[i].insert(0, parts[i][level] + "_");
      grown = true;
    }
    if (!grown) reject("Two inputs would give their results the same name, so rename one.");
  }
  for (std::size_t i = 0; i < names.size(); ++i) paths[i] = folder / (names[i] + ".h5");
  return paths;
}

}  // namespace assay::jobs
