#include <fstream>
#include <locale>
#include <sstream>

#include "assay/io/load.h"
#include "core/memory.h"
#include "core/os/file.h"
#include "core/reject.h"

namespace assay::io {

std::string load_text(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr double kBytesWhenParsed = 16;
  std::error_code error;
  const auto size = static_cast<double>(std::filesystem::file_size(path, error));
  if (error) reject("Cannot read {}: {}.", path.string(), error.message());
  if (size > 2e9) reject("{} is over 2 GB of text; save it as .npy.", path.string());
  require_memory(path.string(), kBytesWhenParsed * size, available_memory());
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("Cannot read {}: {}.", path.string(), os::last_error().message());
  std::string text = (std::ostringstream() << file.rdbuf()).str();
  const auto* bytes = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  const int valid =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
          .length(state, bytes, bytes + text.size(), text.size());
  if (valid != std::ssize(text) || text.find('\0') != std::string::npos)
    reject("{} is not UTF-8 text; save it as that.", path.string());
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace assay::io
