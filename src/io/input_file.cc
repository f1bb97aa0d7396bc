#include "io/input_file.h"

#include <algorithm>

#include "core/reject.h"
#include "core/text.h"

namespace assay::io {

namespace fs = std::filesystem;

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  const std::error_code error = file_.open_to_read(path_);
  if (error == std::errc::no_such_file_or_directory)
    reject("The data file {} is missing.", path_.string());
  if (error) reject("Cannot open {}.", path_.string());
  size_ = file_.size();
}

void InputFile::read(Index offset, Index bytes, void* out) const {
  if (!file_.read(offset, bytes, out))
    reject("The file {} cannot be read to its end.", path_.string());
}

std::string InputFile::peek(Index offset, Index bytes) const {
  std::string text(std::clamp<Index>(size_ - offset, 0, bytes), '\0');
  read(offset, std::ssize(text), text.data());
  return text;
}

void require_regular_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found)
    reject("The file {} does not exist.", path.string());
  if (error) reject("Cannot read {}: {}.", path.string(), error.message());
  if (fs::is_directory(status)) reject("{} is a folder, not a file.", path.string());
  if (!fs::is_regular_file(status)) reject("{} is not a regular file.", path.string());
  if (!os::may_read(path)) reject("There is no permission to read {}.", path.string());
}

std::string lower_extension(const fs::path& path) { return lower_case(path.extension().string()); }

std::vector<fs::path> list_beside(const fs::path& path, std::string_view extension) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const auto& entry :
       fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", unreadable)) {
    const fs::path name = entry.path().filename();
    if (lower_extension(name) == extension && !name.string().starts_with('.'))
      found.push_back(path.parent_path() / name);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace assay::io
