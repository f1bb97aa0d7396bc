#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/os/file.h"

namespace assay::io {

// A file that any thread may read at any offset.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] Index size() const { return size_; }

  void read(Index offset, Index bytes, void* out) const;
  [[nodiscard]] std::shared_ptr<const std::byte> map(Index bytes) const { return file_.map(bytes); }

  // Up to `bytes`, or to the file's end.
  [[nodiscard]] std::string peek(Index offset, Index bytes) const;

 private:
  std::filesystem::path path_;
  os::File file_;
  Index size_ = 0;
};

// Names the cause otherwise. Opening a pipe would wait for ever, so this comes before any opening.
void require_regular_file(const std::filesystem::path& path);

std::string lower_extension(const std::filesystem::path& path);

// The files in the same folder that have this extension, in any letter case. Hidden ones, such as
// those that macOS adds, are left out.
std::vector<std::filesystem::path> list_beside(const std::filesystem::path& path,
                                               std::string_view extension);

}  // namespace assay::io
