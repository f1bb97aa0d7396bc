#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "assay/live/live.h"
#include "live/sources/sink.h"

namespace assay::live {

using Clock = std::chrono::steady_clock;

// The frames of one scan as they arrive, compressed, in blocks that each become a file. One thread
// adds, one keeps, and any may read.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // A frame count of 0 in `info` means that it is not known.
  Recording(std::string name, FramesInfo info);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const FramesInfo& announced() const { return info_; }

  // A frame that it has already is only counted.
  void add(Index frame, Bytes chunk);
  void count_malformed();
  void close();

  struct Standing {
    FrameCounts counts;  // until it is closed, only frames before the newest count as lost
    Index received;
    Index reached;  // the frame after the newest
    Index bytes;    // in memory
    Clock::time_point last_arrival;
    bool closed;
  };
  [[nodiscard]] Standing standing() const;
  [[nodiscard]] FrameSet received() const;

  // Those that have not come are marked as lost.
  [[nodiscard]] std::shared_ptr<const Frames> frames() const;

  // Writes the next block that is ready, in Dectris's layout, and returns whether there was one.
  // With `all`, unfinished blocks are ready too. Throws InputError if the disk refuses.
  bool keep_next(const std::filesystem::path& master, bool all);
  // Whether it is closed and wholly on the disk.
  [[nodiscard]] bool is_kept() const { return is_kept_; }
  // Frees the blocks that are on the disk, from which they are then read. Without `all`, those that
  // the running image will soon want stay.
  void release_kept(bool all);

  std::atomic<bool> wants_keeping = false;

 private:
  class View;

  struct Block {
    std::vector<Bytes> chunks;  // empty for a frame that is not in memory
    std::vector<std::shared_ptr<std::uint8_t[]>> pages;
    std::span<std::uint8_t> room;  // what is left of the last page
    Index bytes = 0;
    Index received = 0;
    Index written = -1;       // how many had been received when it was last written
    Index written_count = 0;  // with the lost ones
    std::filesystem::path file;
    bool released = false;
    std::shared_ptr<const Frames> reader;  // of that file, once it is needed
  };

  // Part of a block, which stays valid without the lock.
  struct Slice {
    std::vector<Bytes> chunks;
    std::vector<std::shared_ptr<std::uint8_t[]>> pages;
    std::shared_ptr<const Frames> reader;
    Index first = 0;

    [[nodiscard]] bool is_on_disk(Index i) const;
  };

  // These three need the lock.
  [[nodiscard]] Index frame_count() const {
    return info_.frame_count > 0 ? info_.frame_count : reached_;
  }
  [[nodiscard]] Index count_in(Index block) const;
  [[nodiscard]] std::optional<Index> find_ready(bool all);

  [[nodiscard]] Slice slice(Index block, Index first, Index count) const;
  void read(Index first, Index count, std::byte* out) const;
  void write_block(const std::filesystem::path& master, Index block);
  void write_master(const std::filesystem::path& master, bool whole) const;

  std::string name_;
  FramesInfo info_;
  Index block_frames_;

  mutable std::mutex mutex_;
  mutable std::map<Index, Block> blocks_;
  FrameSet received_;
  FrameCounts counts_;
  Index received_count_ = 0;
  Index reached_ = 0;
  Index bytes_ = 0;
  Clock::time_point last_arrival_ = Clock::now();
  bool closed_ = false;
  mutable std::array<Index, 8> open_blocks_{};
  bool master_is_stale_ = false;
  std::atomic<bool> is_kept_ = false;
};

}  // namespace assay::live
