// For libFuzzer. The first byte picks a parser, and the rest is its file, chunk or stream.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "assay/core/error.h"
#include "assay/io/load.h"
#include "assay/io/table.h"
#include "io/hdf5/filters.h"
#include "io/scans/formats.h"
#include "live/assembler.h"
#include "live/sources/dectris.h"
#include "live/sources/merlin.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const std::uint8_t>;

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("assay-fuzz-" + std::to_string(getpid()));
};

fs::path write(const char* name, Bytes bytes) {
  static const Folder kFolder;
  fs::path path = kFolder.path / name;
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return path;
}

void read_some(const std::shared_ptr<const Frames>& frames) {
  const FramesInfo& info = frames->info();
  std::vector<std::byte> frame(info.frame_bytes());
  for (const Index i : {Index{0}, info.frame_count / 2, info.frame_count - 1})
    frames->read(i, 1, frame.data());
}

void read_merlin(Bytes bytes) {
  const auto split = std::min<std::size_t>(bytes.size(), 128);
  write("a.hdr", bytes.first(split));
  read_some(open_merlin(write("a.mib", bytes.subspan(split)), {}));
}

void read_empad(Bytes bytes) {
  static const fs::path kRaw =
      write("scan_x2_y2.raw", std::vector<std::uint8_t>(4 * 130 * 128 * 4));
  read_some(open_empad_xml(write("a.xml", bytes)));
}

void decode(Bytes bytes) {
  if (bytes.size() < 3) return;
  const unsigned size = 1U << (bytes[0] & 3);
  const unsigned compressor = (bytes[0] & 32) != 0 ? kBitshuffleWithZstd : kBitshuffleWithLz4;
  const std::array<Filter, 4> filters{
      {{kBitshuffleFilter, {0, 3, size, 0, compressor}}, {32004, {}}, {32000, {}}, {1, {}}}};
  std::vector<Filter> pipeline{filters.at(bytes[0] >> 2 & 3)};
  if ((bytes[0] & 16) != 0) pipeline.insert(pipeline.begin(), {2, {size}});
  std::vector<std::uint8_t> out(std::size_t{size} * (1 + bytes[1] + 256 * (bytes[2] & 7)));
  decode_chunk(pipeline, 0, bytes.subspan(3), out);
}

// Each part follows two bytes: the top bit says whether it opens a message, and the rest its
// length.
void receive(live::Address::Kind kind, Bytes bytes) {
  const live::LiveJob job;
  live::Board board;
  live::Assembler assembler(job, kind, 1, board);
  live::DectrisStream dectris;
  live::MerlinStream merlin;
  while (bytes.size() >= 2) {
    const bool opens_message = bytes[0] >= 128;
    const Bytes given = bytes.subspan(2).first(
        std::min<std::size_t>(bytes[0] % 128 * 256 + bytes[1], bytes.size() - 2));
    const std::vector<std::uint8_t> part(given.begin(),
                                         given.end());  // so that a read past it is seen
    bytes = bytes.subspan(2 + part.size());
    const bool is_merlin = kind == live::Address::Kind::merlin;
    if (is_merlin) merlin.append(part);
    for (bool more = true; more;) {
      try {
        more = is_merlin && merlin.take_next(assembler);
        if (!is_merlin) dectris.take(part, opens_message, assembler);
      } catch (const InputError& fault) {
        assembler.note_malformed(fault.what());
      }
    }
  }
  assembler.close_all();
  if (const auto newest = board.newest.get()) read_some(newest->frames());
}

void parse(char parser, Bytes bytes) {
  if (parser == 'm') read_merlin(bytes);
  if (parser == 'e') read_empad(bytes);
  if (parser == 'n') read_some(open_npy(write("a.npy", bytes)));
  if (parser == 'z') read_some(open_npz(write("a.npz", bytes), "", Index{1} << 28));
  if (parser == 't') load_table(write("a.csv", bytes));
  if (parser == 'c') decode(bytes);
  if (parser == 'D') receive(live::Address::Kind::dectris, bytes);
  if (parser == 'M') receive(live::Address::Kind::merlin, bytes);
}

}  // namespace
}  // namespace assay::io

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return -1;
  try {
    assay::io::parse(static_cast<char>(data[0]), {data + 1, size - 1});
  } catch (const assay::InputError&) {
    return 0;  // the one way in which a parser may fail
  }
  return 0;
}
