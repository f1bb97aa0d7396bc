#include <zlib.h>

#include <locale>
#include <memory>

#include "assay/io/load.h"
#include "core/memory.h"
#include "core/reject.h"
#include "io/input_file.h"

namespace assay::io {
namespace {

// zlib passes on a file that is not gzipped as it is.
std::string read_unzipped(const std::filesystem::path& path, Index memory_bytes) {
  constexpr double kBytesWhenParsed = 16;
  const Index limit = usable_memory(memory_bytes);
  const auto require_room = [&](double size) {
    if (size > 2e9) reject("{} is over 2 GB of text; save it as .npy.", path.string());
    require_memory(path.string(), kBytesWhenParsed * size, limit);
  };
  require_regular_file(path);
  require_room(static_cast<double>(std::filesystem::file_size(path)));
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) reject("Cannot open {}.", path.string());
  std::string text;
  std::string block(std::size_t{1} << 16, '\0');
  for (int got = 0; (got = gzread(file.get(), block.data(), block.size())) > 0;) {
    require_room(static_cast<double>(text.size()) + got);
    text.append(block, 0, got);
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) reject("The file {} cannot be read to its end.", path.string());
  if (error != Z_OK) reject("The gzipped file {} is cut off or damaged.", path.string());
  return text;
}

}  // namespace

std::string load_text(const std::filesystem::path& path, Index memory_bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = read_unzipped(path, memory_bytes);
  const auto* bytes = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  const int valid =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
          .length(state, bytes, bytes + text.size(), text.size());
  if (valid != std::ssize(text) || text.find('\0') != std::string::npos)
    reject("{} is not UTF-8 text; save it as that.", path.string());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace assay::io
