#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "io/npy.h"

#include <fstream>
#include <limits>
#include <utility>

#include "core/byte_order.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/input_file.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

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

ArrayView NpyHeader::view_in(const std::byte* file) const {
  ArrayView view{file + data_offset, type, shape, {}};
  Index stride = size_of(StoredType::parse(type).type);
  for (std::size_t axis = 0; fortran_order && axis < shape.size(); ++axis)
    view.strides.push_back(std::exchange(stride, stride * shape[axis]));
  return view;
}

NpyHeader read_npy_header(const fs::path& path) {
  return parse_npy_header(InputFile(path).peek(0, kLongestNpyHeader), path);
}

NpyHeader parse_npy_header(std::string_view start, const fs::path& path) {
  constexpr Index kAfterVersion = kNpyMagic.size() + 2;
  if (std::ssize(start) < kAfterVersion + 4) reject("The file {} is cut off.", path.string());
  const int major_version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  const Index preamble = kAfterVersion + (major_version == 1 ? 2 : 4);
  Index length = 0;
  for (Index byte = preamble - 1; byte >= kAfterVersion; --byte)
    length = length << 8 | static_cast<unsigned char>(start[byte]);
  if (major_version < 1 || major_version > 3 || preamble + length > kLongestNpyHeader)
    reject("The header of {} is damaged.", path.string());
  if (preamble + length > std::ssize(start)) reject("The file {} is cut off.", path.string());
  const std::string text(start.substr(preamble, length));

  NpyHeader header;
  header.data_offset = preamble + length;
  header.type = parse_description(find_value(text, "descr"));
  const std::string_view order = find_value(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  auto shape = parse_dimensions(find_value(text, "shape"));
  if (!shape || !(header.fortran_order || order.starts_with("False")))
    reject("The header of {} is damaged.", path.string());
  header.shape = std::move(*shape);
  return header;
}

std::string make_npy_header(ElementType type, const std::vector<Index>& shape) {
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 std::endian::native == std::endian::little ? '<' : '>',
                                 kind_of(type), size_of(type), fmt::join(shape, ", "));
  constexpr char kLength = 118;  // so that the data start at byte 128
  text.resize(kLength - 1, ' ');
  return std::string(kNpyMagic) + std::string{1, 0, kLength, 0} + text + '\n';
}

std::string as_npy(const Array& array) {
  return make_npy_header(array.type, array.shape)
      .append(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
}

}  // namespace assay::io
