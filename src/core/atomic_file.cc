#include "core/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/reject.h"

namespace assay {

AtomicFile::AtomicFile(std::filesystem::path destination) : destination_(std::move(destination)) {
  std::error_code error;
  const auto status = std::filesystem::status(destination_, error);
  if (!destination_.has_filename() || std::filesystem::is_directory(status)) {
    reject("Cannot write '{}': it names a folder, not a file.", destination_.string());
  }
  if (status.type() == std::filesystem::file_type::none) {
    reject("Cannot write {}: {}.", destination_.string(), error.message());
  }
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    reject("Cannot write {}: it is not a regular file.", destination_.string());
  }
  temporary_ = destination_.parent_path() / fmt::format(".assay-{:08x}", std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::flush() {
  if (fsync(descriptor_) != 0) fail();
}

void AtomicFile::commit() {
  flush();
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  reject("Cannot write {}: {}.", destination_.string(), cause);
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace assay
