#include "io/input_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "core/reject.h"

namespace assay::io {

namespace fs = std::filesystem;

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0 && errno == ENOENT)
    reject("The data file {} is missing.", path_.string());
  if (S_ISREG(status.st_mode)) file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) reject("Cannot open {}.", path_.string());
  size_ = status.st_size;
}

void InputFile::read(Index offset, Index bytes, void* out) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t got =
        pread(descriptor(), static_cast<char*>(out) + done, bytes - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) reject("The file {} cannot be read to its end.", path_.string());
    done += got;
  }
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
