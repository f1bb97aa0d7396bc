#include "qualify/trees.h"

#include <sstream>

#include "core/reject.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

constexpr double kGitTimeoutS = 3600;

std::optional<std::string> only_line(Ending ending) {
  if (ending.cause != Cause::none || !ending.output.ends_with('\n')) return std::nullopt;
  ending.output.pop_back();
  return std::move(ending.output);
}

bool is_checkout(const fs::path& folder) {
  std::error_code absent;
  return !fs::is_symlink(folder, absent) && fs::exists(folder / ".git", absent);
}

}  // namespace

Ending Checkout::try_git(std::vector<std::string> arguments) const {
  // Within a hook, these variables would aim every command at the user's own repository.
  arguments.insert(arguments.begin(),
                   {"env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "-u", "GIT_INDEX_FILE", "git",
                    "--no-optional-locks", "-c", "core.hooksPath=/dev/null"});
  return workspace_->run({std::move(arguments), root_, kGitTimeoutS, true}, *poll_);
}

std::vector<std::string> Checkout::git(std::vector<std::string> arguments) const {
  const std::string verb = arguments[0];
  const Ending ending = try_git(std::move(arguments));
  if (ending.cause != Cause::none) reject("git {} {}", verb, ending.complaint);
  std::vector<std::string> items;
  std::istringstream output(ending.output);
  for (std::string item; std::getline(output, item, '\0');) items.push_back(std::move(item));
  return items;
}

std::optional<Checkout> Checkout::find(const fs::path& folder, const Workspace& workspace,
                                       const std::function<void()>& poll) {
  const Checkout probe(folder, workspace, poll);
  const auto root = only_line(probe.try_git({"rev-parse", "--show-toplevel"}));
  return root ? std::optional(probe.at(*root)) : std::nullopt;
}

Checkout Checkout::at(fs::path root) const { return {std::move(root), *workspace_, *poll_}; }

std::optional<std::string> Checkout::resolve(const std::string& revision) const {
  return only_line(
      try_git({"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"}));
}

std::vector<fs::path> Checkout::files(bool tracked) const {
  std::vector<fs::path> paths;
  for (const bool listed_as_tracked : {true, false}) {
    if (tracked && !listed_as_tracked) break;
    for (const fs::path name : git({"ls-files", "-z", "--exclude-standard",
                                    listed_as_tracked ? "--cached" : "--others"})) {
      std::error_code absent;
      const fs::file_status status = fs::symlink_status(root_ / name, absent);
      if (listed_as_tracked && is_checkout(root_ / name)) {
        for (const fs::path& inner : at(root_ / name).files(tracked)) paths.push_back(name / inner);
      } else if (listed_as_tracked == tracked &&
                 (fs::is_regular_file(status) || fs::is_symlink(status))) {
        paths.push_back(name);
      }
    }
  }
  return paths;
}

void Checkout::clone(const fs::path& target) const {
  git({"clone", "--quiet", "--shared", "--no-checkout", "--", root_, target});
}

void Checkout::copy_commit(const std::string& commit, const fs::path& target) const {
  clone(target);
  at(target).git({"checkout", "--quiet", "--detach", commit});
  // A submodule is listed as "160000 commit HASH<tab>PATH".
  for (const std::string& entry : git({"ls-tree", "-r", "-z", commit})) {
    constexpr std::string_view kSubmodule = "160000 commit ";
    const std::size_t tab = entry.find('\t');
    const fs::path name = entry.substr(tab + 1);
    if (!entry.starts_with(kSubmodule) || !is_checkout(root_ / name)) continue;
    at(root_ / name)
        .copy_commit(entry.substr(kSubmodule.size(), tab - kSubmodule.size()), target / name);
  }
}

void Checkout::copy_working_tree(const fs::path& target) const {
  clone(target);
  if (const auto head = resolve("HEAD")) at(target).git({"reset", "--quiet", *head});
  for (const bool tracked : {true, false}) {
    for (const fs::path& name : files(tracked)) {
      (*poll_)();
      fs::create_directories((target / name).parent_path());
      fs::copy(root_ / name, target / name,
               fs::copy_options::copy_symlinks | fs::copy_options::skip_existing);
    }
  }
}

}  // namespace assay::qualify
