#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>

#include "core/memory.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/npy.h"

namespace assay::io {
namespace {

void to_row_major(Array& array, Index element_bytes) {
  const std::vector<std::byte> by_column = array.bytes;
  const Index count = std::ssize(by_column) / element_bytes;
  for (Index source = 0; source < count; ++source) {
    Index target = 0;
    Index rest = source;
    for (const Index length : array.shape) {
      target = target * length + rest % length;
      rest /= length;
    }
    std::memcpy(&array.bytes[target * element_bytes], &by_column[source * element_bytes],
                element_bytes);
  }
}

}  // namespace

std::optional<Array> read_npy_array(const std::filesystem::path& path) {
  const NpyHeader header = read_npy_header(path);
  if (header.type.size() < 3) return std::nullopt;
  const char kind = header.type[1];
  const Index size = parse_number<Index>(header.type.substr(2)).value_or(0);
  const auto type = find_element_type(kind, size);
  if (!type) return std::nullopt;

  auto bytes = static_cast<double>(size);
  for (const Index length : header.shape) bytes *= static_cast<double>(length);
  if (!(bytes <= static_cast<double>(std::filesystem::file_size(path) - header.data_offset)))
    reject("The file {} is cut off.", path.string());
  require_memory(path.filename().string(), header.fortran_order ? 2 * bytes : bytes,
                 available_memory());
  Array array{*type, header.shape, std::vector<std::byte>(static_cast<std::size_t>(bytes))};
  std::ifstream file(path, std::ios::binary);
  file.seekg(header.data_offset);
  if (!file.read(reinterpret_cast<char*>(array.bytes.data()), std::ssize(array.bytes)))
    reject("The file {} cannot be read to its end.", path.string());

  if (header.type[0] == (std::endian::native == std::endian::little ? '>' : '<')) {
    const Index part = kind == 'c' ? size / 2 : size;
    for (auto next = array.bytes.begin(); next != array.bytes.end(); next += part)
      std::reverse(next, next + part);
  }
  if (header.fortran_order) to_row_major(array, size);
  return array;
}

}  // namespace assay::io
