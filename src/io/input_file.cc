#include "io/input_file.h"

#include <algorithm>
#include <cctype>

#include "core/reject.h"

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

std::string lower_extension(const fs::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extension;
}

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
