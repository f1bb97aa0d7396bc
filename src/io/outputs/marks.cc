#include "io/outputs/marks.h"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>
#include <zlib.h>

#include <array>

#include "assay/core/error.h"
#include "core/atomic_file.h"
#include "core/byte_order.h"
#include "io/hdf5/h5.h"
#include "io/hdf5/writer.h"
#include "io/input_file.h"
#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr Index kAfterPngHeader = 33;  // the signature and IHDR
constexpr const char* kMarkVersion = "mark_version";

std::string big_endian_word(std::size_t value) {
  std::array<std::uint8_t, 4> word{};
  write_big_endian(static_cast<Index>(value), word);
  return {word.begin(), word.end()};
}

std::string png_mark(OutputKind kind) {
  const std::string data = std::string("Software\0"sv) + mark_of(kind);
  const std::string chunk = "tEXt" + data;
  const uLong check = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  return big_endian_word(data.size()) + chunk + big_endian_word(check);
}

std::string page_mark(OutputKind kind) { return fmt::format("<!-- {} -->\n", mark_of(kind)); }

bool holds_at(const InputFile& file, Index offset, std::string_view text) {
  return offset >= 0 && offset <= file.size() && file.peek(offset, std::ssize(text)) == text;
}

fs::path receipt_path(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.assay", path.filename().string());
}

std::string receipt_for(const InputFile& file, OutputKind kind, std::string_view subject) {
  constexpr Index kBlockBytes = 1 << 20;
  XXH64_hash_t digest = XXH64(subject.data(), subject.size(), 0);
  for (Index offset = 0; offset < file.size(); offset += kBlockBytes) {
    const std::string block = file.peek(offset, kBlockBytes);
    digest = XXH64(block.data(), block.size(), digest);
  }
  return fmt::format("{}, receipt version 1, {:016x}\n", mark_of(kind), digest);
}

bool find_mark(const fs::path& path, OutputKind kind, std::string_view subject) {
  if (h5::is_hdf5(path)) {
    const h5::Lock lock;
    return h5::read_text_attribute(h5::open_file(path), "format") == mark_of(kind);
  }
  const InputFile file(path);
  const std::string extension = lower_extension(path);
  if (extension == ".tif") return read_tiff_notes(path).software == mark_of(kind);
  if (extension == ".png") return holds_at(file, kAfterPngHeader, png_mark(kind));
  if (extension == ".mrc") return holds_at(file, kMrcLabels, mark_of(kind));
  if (extension == ".html")
    return holds_at(file, file.size() - std::ssize(page_mark(kind)), page_mark(kind));
  const InputFile receipt(receipt_path(path));
  return holds_at(receipt, 0, receipt_for(file, kind, subject));
}

}  // namespace

std::string_view name_of(OutputKind kind) {
  constexpr std::array kNames{"result",  "model",          "prediction", "scan",
                              "picture", "reconstruction", "export"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string mark_of(OutputKind kind) { return fmt::format("assay {}", name_of(kind)); }

void mark_hdf5(h5::Writer& writer, OutputKind kind) {
  writer.set("/", "format", mark_of(kind));
  writer.set("/", kMarkVersion, Index{1});
}

std::string marked_page(std::string_view html, OutputKind kind) {
  return std::string(html) + page_mark(kind);
}

std::vector<std::byte> marked_png(std::vector<std::byte> png, OutputKind kind) {
  const std::string chunk = png_mark(kind);
  const auto bytes = std::as_bytes(std::span(chunk));
  png.insert(png.begin() + kAfterPngHeader, bytes.begin(), bytes.end());
  return png;
}

void write_receipt(const fs::path& path, OutputKind kind, std::string_view subject) {
  write_text(receipt_path(path), receipt_for(InputFile(path), kind, subject));
}

bool bears_mark(const fs::path& path, OutputKind kind, std::string_view subject) {
  try {
    return find_mark(path, kind, subject);
  } catch (const InputError&) {
    return false;  // what cannot be read cannot be vouched for
  }
}

bool is_unmarked_companion(const fs::path& path, const fs::path& main, OutputKind kind) {
  if (!os::may_read(path) || !h5::is_hdf5(main) || !bears_mark(main, kind)) return false;
  if (const h5::Lock lock; h5::read_attribute(h5::open_file(main), kMarkVersion)) return false;
  const InputFile file(path);
  const std::string extension = lower_extension(path);
  if (extension == ".tif") {
    const TiffNotes notes = read_tiff_notes(path);
    return notes.software.empty() && notes.description == "ImageJ=1.11a\nunit=nm\n";
  }
  if (extension == ".png") {  // eight bits of grey, and no chunk but sRGB before the pixels
    return holds_at(file, 24, "\x08\0"sv) && holds_at(file, kAfterPngHeader + 4, "sRGB") &&
           holds_at(file, kAfterPngHeader + 17, "IDAT");
  }
  constexpr std::string_view kStyle = "<style>\n:root { color-scheme: light dark; --ink: #1c2128;";
  constexpr std::string_view kEnd = "</html>\n";
  return file.peek(0, 512).find(kStyle) != std::string::npos &&
         holds_at(file, file.size() - std::ssize(kEnd), kEnd);
}

}  // namespace assay::io
