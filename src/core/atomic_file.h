#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "core/os/file.h"

namespace assay {

// A hidden file beside `destination` that takes its place on commit, and is removed otherwise.
// It keeps the mode of a file that it replaces.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path destination);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  // Makes sure that all of it is on the disk, so that several files can then be committed together.
  void flush();
  void commit();

  // For libraries that open the file themselves.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

  [[noreturn]] void fail(std::error_code cause = os::last_error()) const;

 private:
  void copy_mode(std::filesystem::perms added) const;

  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  os::File file_;
};

void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace assay
