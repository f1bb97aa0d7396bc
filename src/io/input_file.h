#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "assay/core/image.h"

namespace assay::io {

// A file that any thread may read at any offset.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  void read(Index offset, Index bytes, void* out) const;

  // Up to `bytes`, or to the file's end.
  [[nodiscard]] std::string peek(Index offset, Index bytes) const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;
  Index size_ = 0;
};

std::string lower_extension(const std::filesystem::path& path);

// The files in the same folder that have this extension, in any letter case. Hidden ones, such as
// those that macOS adds, are left out.
std::vector<std::filesystem::path> list_beside(const std::filesystem::path& path,
                                               std::string_view extension);

}  // namespace assay::io
