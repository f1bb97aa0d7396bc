#include "io/npy.h"

#include <fstream>
#include <limits>

#include "core/reject.h"
#include "core/text.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr Index kMaxHeaderBytes = 10000;  // NumPy's own default limit

// The header is a Python dictionary. This is its text from the value of `key` on, or empty.
std::string_view find_value(std::string_view text, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::string quoted = fmt::format("{0}{1}{0}", quote, key);
    // A record's field may have the same name, but no colon after it.
    for (auto at = text.find(quoted); at != std::string_view::npos;
         at = text.find(quoted, at + 1)) {
      const std::string_view rest = trimmed(text.substr(at + quoted.size()));
      if (rest.starts_with(':')) return trimmed(rest.substr(1));
    }
  }
  return {};
}

// Empty for a record, whose description is a list.
std::string parse_description(std::string_view value) {
  constexpr std::size_t kLongest = 32;
  if (!value.starts_with('\'') && !value.starts_with('"')) return {};
  const std::size_t length = value.find(value[0], 1) - 1;
  return length <= kLongest ? std::string(value.substr(1, length)) : "";
}

std::optional<std::vector<Index>> parse_dimensions(std::string_view value) {
  constexpr std::size_t kLongest = 400;
  const std::size_t end = value.find_first_not_of("0123456789L, ", 1);
  if (!value.starts_with('(') || end > kLongest || value[end] != ')') return std::nullopt;
  std::vector<Index> shape;
  for (std::string_view size : split_at(value.substr(1, end - 1), ',')) {
    if (size.ends_with('L')) size.remove_suffix(1);  // from Python 2
    // One that overflows is refused later, as too large.
    if (!size.empty())
      shape.push_back(parse_number<Index>(size).value_or(std::numeric_limits<Index>::max()));
  }
  return shape;
}

}  // namespace

bool is_npy(const fs::path& path) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return false;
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
  header.type = parse_description(find_value(text, "descr"));
  const std::string_view order = find_value(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  auto shape = parse_dimensions(find_value(text, "shape"));
  if (!shape || !(header.fortran_order || order.starts_with("False")))
    reject("The header of {} is damaged.", path.string());
  header.shape = std::move(*shape);
  return header;
}

}  // namespace assay::io
