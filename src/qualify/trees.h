#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "qualify/process.h"

namespace assay::qualify {

// A git checkout, which is only ever read.
class Checkout {
 public:
  // Nothing if `folder` is in none, or there is no git. The other arguments must outlive it.
  static std::optional<Checkout> find(const std::filesystem::path& folder,
                                      const Workspace& workspace,
                                      const std::function<void()>& poll);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  // The commit that `revision` names, if it names one.
  [[nodiscard]] std::optional<std::string> resolve(const std::string& revision) const;

  // What is on disk, relative to the root: the tracked paths, or those neither tracked nor ignored.
  // Submodules are followed.
  [[nodiscard]] std::vector<std::filesystem::path> files(bool tracked) const;

  // Each makes `target` a checkout of its own, which borrows this one's objects.
  void copy_commit(const std::string& commit, const std::filesystem::path& target) const;
  void copy_working_tree(const std::filesystem::path& target) const;

  [[nodiscard]] Checkout at(std::filesystem::path root) const;

 private:
  Checkout(std::filesystem::path root, const Workspace& workspace,
           const std::function<void()>& poll)
      : root_(std::move(root)), workspace_(&workspace), poll_(&poll) {}

  [[nodiscard]] Ending try_git(std::vector<std::string> arguments) const;
  // Standard output, split at NULs. Throws InputError if git fails.
  std::vector<std::string> git(std::vector<std::string> arguments) const;  // NOLINT(*-nodiscard)
  void clone(const std::filesystem::path& target) const;

  std::filesystem::path root_;
  const Workspace* workspace_;
  const std::function<void()>* poll_;
};

}  // namespace assay::qualify
