#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace assay::io {

// A hidden file beside `destination` that takes its place on commit, and is removed otherwise.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path destination);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

  // For libraries that open the file themselves.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

  // Reports the failure that `errno` describes.
  [[noreturn]] void fail() const;

 private:
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace assay::io
