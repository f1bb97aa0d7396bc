#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>

#include "assay/core/image.h"

namespace assay::os {

// An open file, which child processes do not inherit. Callers put its errors into words.
class File {
 public:
  File() = default;
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Refuses anything but a regular file, since opening a pipe would wait for a writer.
  [[nodiscard]] std::error_code open_to_read(const std::filesystem::path& path);
  // Fails if the name is taken.
  [[nodiscard]] std::error_code create(const std::filesystem::path& path);

  // Until it is closed, no other process can lock this folder. False if one has.
  [[nodiscard]] bool lock_folder(const std::filesystem::path& folder);

  [[nodiscard]] Index size() const;

  // False unless it read them all. Many threads may call it at once.
  [[nodiscard]] bool read(Index offset, Index bytes, void* out) const;
  // The first `bytes`, read only when they are touched. Throws std::bad_alloc.
  [[nodiscard]] std::shared_ptr<const std::byte> map(Index bytes) const;

  [[nodiscard]] std::error_code write(std::span<const std::byte> bytes) const;
  // Returns when all that was written is on the disk.
  [[nodiscard]] std::error_code sync() const;

 private:
  int descriptor_ = -1;
};

// Why this thread's last system call failed, for libraries that make their own.
std::error_code last_error();

bool may_read(const std::filesystem::path& path);
bool may_write(const std::filesystem::path& path);
bool may_execute(const std::filesystem::path& path);

// A regular file that can be read, and not one that the kernel makes up as it is read.
bool is_stored_file(const std::filesystem::path& path);

// A text that changes whenever the file does, to within a tick of the clock. Empty without a file.
std::string change_stamp(const std::filesystem::path& path);

// By the shell's wildcards, which here match '/' too.
bool matches_glob(const std::string& glob, const std::string& name);
// The same, for the path or any folder that it lies in.
bool lies_under_glob(const std::string& glob, const std::filesystem::path& path);

// A new folder for this user alone, named `prefix` and six random letters. Empty on failure.
std::filesystem::path make_temporary_folder(const std::string& prefix);

}  // namespace assay::os
