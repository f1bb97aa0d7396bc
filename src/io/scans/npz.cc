// NumPy's zip archives of arrays.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unzip.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/byte_order.h"
#include "core/memory.h"
#include "core/reject.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

struct Member {
  std::string name;
  unz64_file_pos place;
  NpyHeader header;
  Index bytes;   // with the header
  Index offset;  // in the archive, or -1 if it is compressed
};

class Zip {
 public:
  explicit Zip(const fs::path& path)
      : path_(absolute(path)), file_(unzOpen64(path.c_str()), unzClose) {
    require(file_ != nullptr);
  }

  [[nodiscard]] std::vector<Member> list_arrays() const {
    constexpr std::string_view kSuffix = ".npy";
    std::vector<Member> members;
    for (int status = unzGoToFirstFile(file_.get()); status == UNZ_OK;
         status = unzGoToNextFile(file_.get())) {
      unz_file_info64 entry{};
      std::array<char, 1024> buffer{};
      require(unzGetCurrentFileInfo64(file_.get(), &entry, buffer.data(), buffer.size() - 1,
                                      nullptr, 0, nullptr, 0) == UNZ_OK);
      const std::string name = buffer.data();
      if (!name.ends_with(kSuffix)) continue;
      Member member{name.substr(0, name.size() - kSuffix.size()),
                    {},
                    {},
                    static_cast<Index>(entry.uncompressed_size),
                    -1};
      require(member.bytes >= 0 && unzGetFilePos64(file_.get(), &member.place) == UNZ_OK &&
              unzOpenCurrentFile(file_.get()) == UNZ_OK);
      if (entry.compression_method == 0)
        member.offset = static_cast<Index>(unzGetCurrentFileZStreamPos64(file_.get()));
      std::string start(std::min(member.bytes, kLongestNpyHeader), '\0');
      read(std::as_writable_bytes(std::span(start)));
      member.header = parse_npy_header(start, path_);
      members.push_back(std::move(member));
    }
    return members;
  }

  [[nodiscard]] std::shared_ptr<std::byte[]> unpack(const Member& member) const {
    auto bytes = allocate_pages<std::byte>(member.bytes);
    require(unzGoToFilePos64(file_.get(), &member.place) == UNZ_OK &&
            unzOpenCurrentFile(file_.get()) == UNZ_OK);
    read({bytes.get(), static_cast<std::size_t>(member.bytes)});
    require(unzCloseCurrentFile(file_.get()) == UNZ_OK);  // which compares the checksum
    return bytes;
  }

  void require(bool holds) const {
    if (!holds) reject("The archive {} is cut off or damaged.", path_.string());
  }

 private:
  void read(std::span<std::byte> out) const {
    while (!out.empty()) {
      const int got =
          unzReadCurrentFile(file_.get(), out.data(), std::min<std::size_t>(out.size(), 1 << 30));
      require(got > 0);
      out = out.subspan(got);
    }
  }

  fs::path path_;
  std::unique_ptr<void, decltype(&unzClose)> file_;
};

// A deflated stream can only be read from its start, so it is unpacked whole, at the first read.
class DeflatedFrames final : public Frames {
 public:
  DeflatedFrames(const fs::path& path, Zip zip, Member member, Index memory_bytes)
      : zip_(std::move(zip)), member_(std::move(member)), memory_bytes_(memory_bytes) {
    info_.format = "npz";
    info_.files = {path};
    info_.dataset = member_.name;
    info_.element_type = StoredType::parse(member_.header.type).type;
    info_.set_dimensions(member_.header.shape);
    info_.buffer_bytes = member_.bytes;
    zip_.require(member_.bytes - member_.header.data_offset >=
                 info_.frame_count * info_.frame_bytes());
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    std::unique_lock lock(mutex_);
    if (!unpacked_) {
      require_memory("unpacking " + info_.files[0].string(), static_cast<double>(member_.bytes),
                     usable_memory(memory_bytes_));
      const auto bytes = zip_.unpack(member_);
      unpacked_ = view_frames(member_.header.view_in(bytes.get()), bytes);
    }
    lock.unlock();
    unpacked_->read(first, count, out);
  }

  Zip zip_;
  Member member_;
  Index memory_bytes_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Frames> unpacked_;
};

Member choose_member(std::vector<Member> members, const std::string& dataset,
                     const fs::path& path) {
  std::erase_if(members, [&](const Member& own) {
    return dataset.empty() ? own.header.shape.size() < 3 : own.name != dataset;
  });
  if (members.empty()) {
    reject("{} holds no array {}.", path.string(),
           dataset.empty() ? "with 3 or 4 dimensions" : "named " + dataset);
  }
  std::ranges::sort(members, std::greater(), &Member::bytes);
  const std::size_t rank = members[0].header.shape.size();
  const auto is_rival = [&](const Member& own) {
    return own.header.shape.size() >= std::min<std::size_t>(rank, 4);
  };
  if (std::ranges::count_if(members, is_rival) > 1) {
    std::vector<std::string> names;
    for (const Member& own : std::span(members).first(std::min<std::size_t>(members.size(), 8)))
      names.push_back(own.name);
    reject("{} holds several scans, so name one dataset with --dataset: {}.", path.string(),
           fmt::join(names, ", "));
  }
  return members[0];
}

}  // namespace

std::shared_ptr<Frames> open_npz(const fs::path& path, const std::string& dataset,
                                 Index memory_bytes) {
  Zip zip(path);
  Member member = choose_member(zip.list_arrays(), dataset, path);
  if (member.offset < 0)
    return std::make_shared<DeflatedFrames>(path, std::move(zip), std::move(member), memory_bytes);
  const Index end = member.offset + member.bytes;
  member.header.data_offset += member.offset;
  auto frames = open_array(path, member.header, "npz", member.name);
  zip.require(
      member.header.data_offset + frames->info().frame_count * frames->info().frame_bytes() <= end);
  return frames;
}

}  // namespace assay::io
