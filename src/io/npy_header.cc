#include "io/npy_header.h"

#include <charconv>
#include <fstream>
#include <regex>

#include "core/reject.h"
#include "io/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr Index kMaxHeaderBytes = 10000;  // NumPy's own default limit

std::string find_value(const std::string& text, std::string_view key, std::string_view pattern) {
  const std::regex entry(fmt::format(R"(['"]{}['"] {{0,9}}: {{0,9}}{})", key, pattern));
  std::smatch match;
  return std::regex_search(text, match, entry) ? match.str(1) : std::string();
}

}  // namespace

bool is_npy(const fs::path& path) {
  std::string start(kNpyMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kNpyMagic;
}

NpyHeader read_npy_header(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(kNpyMagic.size());
  const int major_version = file.get();
  file.get();
  Index length = 0;
  for (int byte = 0; byte < (major_version == 1 ? 2 : 4); ++byte) {
    length |= Index{file.get() & 0xFF} << (8 * byte);
  }
  if (file && (major_version < 1 || major_version > 3 || length > kMaxHeaderBytes)) {
    reject("The header of {} is damaged.", path.string());
  }
  std::string text(file ? length : 0, '\0');
  if (!file.read(text.data(), length)) reject("The file {} is cut off.", path.string());

  NpyHeader header;
  header.data_offset = file.tellg();
  header.type = find_value(text, "descr", R"(['"]([^'"]{1,32})['"])");
  const std::string order = find_value(text, "fortran_order", "(True|False)");
  const std::string shape = find_value(text, "shape", R"((\([0-9L, ]{0,400}\)))");
  if (order.empty() || shape.empty()) reject("The header of {} is damaged.", path.string());
  header.fortran_order = order == "True";
  for (const char* next = shape.data(); next < shape.data() + shape.size(); ++next) {
    if (*next < '0' || *next > '9') continue;
    Index size = std::numeric_limits<Index>::max();  // kept if the number overflows
    next = std::from_chars(next, shape.data() + shape.size(), size).ptr;
    header.shape.push_back(size);
  }
  return header;
}

}  // namespace assay::io
