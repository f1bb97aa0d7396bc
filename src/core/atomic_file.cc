#include "core/atomic_file.h"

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
  if (status.type() == std::filesystem::file_type::none) fail(error);
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    reject("Cannot write {}: it is not a regular file.", destination_.string());
  }
  temporary_ = destination_.parent_path() / fmt::format(".assay-{:08x}", std::random_device()());
  if (const auto refused = file_.create(temporary_)) fail(refused);
  copy_mode(std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

void AtomicFile::copy_mode(std::filesystem::perms added) const {
  std::error_code ignored;  // some file systems have no modes
  const auto replaced = std::filesystem::status(destination_, ignored);
  if (!std::filesystem::exists(replaced)) return;
  const auto mode = replaced.permissions() & std::filesystem::perms::all;
  std::filesystem::permissions(temporary_, mode | added, ignored);
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (const auto error = file_.write(bytes)) fail(error);
}

void AtomicFile::flush() {
  if (const auto error = file_.sync()) fail(error);
}

void AtomicFile::commit() {
  flush();
  copy_mode(std::filesystem::perms::none);
  std::error_code error;
  std::filesystem::rename(temporary_, destination_, error);
  if (error) fail(error);
  temporary_.clear();
}

void AtomicFile::fail(std::error_code cause) const {
  reject("Cannot write {}: {}.", destination_.string(), cause.message());
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace assay
