#include "core/os/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>

namespace assay::os {

namespace fs = std::filesystem;

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::error_code File::open_to_read(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return last_error();
  if (!S_ISREG(status.st_mode)) return std::make_error_code(std::errc::invalid_argument);
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return descriptor_ < 0 ? last_error() : std::error_code();
}

std::error_code File::create(const fs::path& path) {
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return descriptor_ < 0 ? last_error() : std::error_code();
}

// Some network file systems have no locks, which must not stop the work.
bool File::lock_folder(const fs::path& folder) {
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

Index File::size() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

bool File::read(Index offset, Index bytes, void* out) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(out) + done, bytes - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    done += got;
  }
  return true;
}

std::shared_ptr<const std::byte> File::map(Index bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  return {static_cast<const std::byte*>(start), [=](const std::byte*) { munmap(start, bytes); }};
}

std::error_code File::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return last_error();
    if (written > 0) bytes = bytes.subspan(written);
  }
  return {};
}

std::error_code File::sync() const {
#ifdef __APPLE__
  // fsync leaves the data in the drive's cache there. Some network file systems have nothing else.
  if (fcntl(descriptor_, F_FULLFSYNC) == 0) return {};
#endif
  return fsync(descriptor_) != 0 ? last_error() : std::error_code();
}

std::error_code last_error() { return {errno, std::generic_category()}; }

bool may_read(const fs::path& path) { return access(path.c_str(), R_OK) == 0; }

bool may_write(const fs::path& path) { return access(path.c_str(), W_OK) == 0; }

bool may_execute(const fs::path& path) { return access(path.c_str(), X_OK) == 0; }

bool is_stored_file(const fs::path& path) {
  std::error_code error;
  const std::string real = fs::canonical(path, error);
  return fs::is_regular_file(real, error) && may_read(real) && !real.starts_with("/proc/") &&
         !real.starts_with("/sys/") && !path.string().starts_with("/dev/");
}

std::string change_stamp(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
#ifdef __APPLE__
  const timespec changed = status.st_ctimespec;
#else
  const timespec changed = status.st_ctim;
#endif
  return fmt::format("{} {} {}.{:09}", status.st_size, status.st_ino, changed.tv_sec,
                     changed.tv_nsec);
}

bool matches_glob(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool lies_under_glob(const std::string& glob, const fs::path& path) {
  return fnmatch(glob.c_str(), path.c_str(), FNM_LEADING_DIR) == 0;
}

fs::path make_temporary_folder(const std::string& prefix) {
  std::error_code error;
  std::string pattern = fs::absolute(fs::temp_directory_path(error) / (prefix + "XXXXXX"));
  return error || mkdtemp(pattern.data()) == nullptr ? fs::path() : fs::canonical(pattern);
}

}  // namespace assay::os
