#include "live/recording.h"

#include <algorithm>

#include "core/numbers.h"
#include "io/hdf5/filters.h"
#include "io/scans/arina_writer.h"
#include "io/scans/formats.h"
#include "live/page_pool.h"

namespace assay::live {
namespace {

constexpr Index kMostBlockBytes = Index{256} << 20;  // before compression

// Whole rows, so that what a crash leaves is still a scan.
Index frames_in_a_block(const FramesInfo& info) {
  const Index most =
      std::clamp<Index>(kMostBlockBytes / info.frame_bytes(), 1, io::kFramesPerArinaFile);
  const Index row = info.scan_shape ? info.scan_shape->columns : 1;
  return most < row ? most : most / row * row;
}

}  // namespace

class Recording::View final : public Frames {
 public:
  View(std::shared_ptr<const Recording> recording, FramesInfo info)
      : recording_(std::move(recording)) {
    info_ = std::move(info);
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    recording_->read(first, count, out);
  }

  std::shared_ptr<const Recording> recording_;
};

Recording::Recording(std::string name, FramesInfo info)
    : name_(std::move(name)), info_(std::move(info)), block_frames_(frames_in_a_block(info_)) {}

void Recording::add(Index frame, Bytes chunk) {
  const std::lock_guard lock(mutex_);
  last_arrival_ = Clock::now();
  if (frame < reached_ && received_.contains(frame)) return void(++counts_.repeated);
  Block& block = blocks_[frame / block_frames_];
  if (block.room.size() < chunk.size()) {
    const Index bytes = std::max(kPageBytes, std::ssize(chunk));
    block.room = std::span(block.pages.emplace_back(take_page(bytes)).get(), bytes);
    block.bytes += bytes;
    bytes_ += bytes;
  }
  std::ranges::copy(chunk, block.room.begin());
  block.chunks.resize(block_frames_);
  block.chunks[frame % block_frames_] = block.room.first(chunk.size());
  block.room = block.room.subspan(chunk.size());
  ++block.received;
  ++received_count_;
  received_.add(frame);
  counts_.late += frame < reached_ ? 1 : 0;
  reached_ = std::max(reached_, frame + 1);
}

void Recording::count_malformed() {
  const std::lock_guard lock(mutex_);
  ++counts_.malformed;
}

void Recording::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

Recording::Standing Recording::standing() const {
  const std::lock_guard lock(mutex_);
  FrameCounts counts = counts_;
  counts.lost = (closed_ ? frame_count() : reached_) - received_count_;
  return {counts, received_count_, reached_, bytes_, last_arrival_, closed_};
}

FrameSet Recording::received() const {
  const std::lock_guard lock(mutex_);
  return received_;
}

std::shared_ptr<const Frames> Recording::frames() const {
  FramesInfo info = info_;
  const std::lock_guard lock(mutex_);
  info.frame_count = frame_count();
  Index next = 0;
  for (const auto& [first, end] : received_.runs()) {
    info.lost_frames.add(next, first - next);
    next = end;
  }
  info.lost_frames.add(next, info.frame_count - next);
  if (closed_) io::warn_of_lost_frames(info);
  return std::make_shared<View>(shared_from_this(), std::move(info));
}

Index Recording::count_in(Index block) const {
  return std::min(block_frames_, frame_count() - block * block_frames_);
}

bool Recording::Slice::is_on_disk(Index i) const {
  return chunks[i].empty() && reader && first + i < reader->info().frame_count &&
         !reader->info().lost_frames.contains(first + i);
}

Recording::Slice Recording::slice(Index block, Index first, Index count) const {
  Slice part{std::vector<Bytes>(count), {}, {}, first};
  std::unique_lock lock(mutex_);
  const auto found = blocks_.find(block);
  if (found == blocks_.end()) return part;
  Block& whole = found->second;
  if (!whole.chunks.empty()) std::copy_n(&whole.chunks[first], count, part.chunks.begin());
  part.pages = whole.pages;
  part.reader = whole.reader;
  if (!whole.released || part.reader) return part;
  const std::filesystem::path file = whole.file;
  const Index written = whole.written;
  lock.unlock();  // the receiver must not wait for the disk
  part.reader = io::load(file);
  decltype(part.reader) dropped;
  lock.lock();
  // A scan can span more files than a process may keep open.
  if (const auto old = blocks_.find(open_blocks_.front()); old != blocks_.end())
    dropped.swap(old->second.reader);
  std::shift_left(open_blocks_.begin(), open_blocks_.end(), 1);
  open_blocks_.back() = block;
  if (whole.written == written && !whole.reader) whole.reader = part.reader;
  lock.unlock();
  return part;
}

void Recording::read(Index first, Index count, std::byte* out) const {
  const std::array<io::Filter, 1> pipeline{
      {{io::kBitshuffleFilter,
        {0, 0, static_cast<unsigned>(size_of(info_.element_type)), 0, io::kBitshuffleWithLz4}}}};
  const Index bytes = info_.frame_bytes();
  while (count > 0) {
    const Index run = std::min(count, block_frames_ - first % block_frames_);
    const Slice part = slice(first / block_frames_, first % block_frames_, run);
    for (Index i = 0; i < run; ++i, out += bytes) {
      if (part.is_on_disk(i)) {
        part.reader->read(part.first + i, 1, out);
      } else if (!io::decode_chunk(pipeline, 0, part.chunks[i],
                                   std::span(reinterpret_cast<std::uint8_t*>(out), bytes))) {
        std::fill_n(out, bytes, std::byte{0});  // it has not come
      }
    }
    first += run;
    count -= run;
  }
}

std::optional<Index> Recording::find_ready(bool all) {
  for (Index i = 0; i * block_frames_ < (closed_ ? frame_count() : reached_); ++i) {
    const Block& block = blocks_[i];
    const bool changed = block.written != block.received || block.written_count != count_in(i);
    const bool whole = block.received == (info_.frame_count > 0 ? count_in(i) : block_frames_);
    if (changed && (all || closed_ || whole || reached_ > (i + 2) * block_frames_)) return i;
  }
  return std::nullopt;
}

void Recording::write_block(const std::filesystem::path& master, Index block) {
  std::unique_lock lock(mutex_);
  const Index count = count_in(block);
  const Index received = blocks_[block].received;
  lock.unlock();
  const Slice part = slice(block, 0, count);
  const io::arina::DataFile data(info_, block * block_frames_, count);
  std::vector<std::uint8_t> values(info_.frame_bytes());
  for (Index i = 0; i < count; ++i) {
    if (!part.chunks[i].empty()) data.add(i, part.chunks[i]);
    if (!part.is_on_disk(i)) continue;
    part.reader->read(i, 1, values.data());
    data.add(i, io::encode_bitshuffle_lz4(values, size_of(info_.element_type)));
  }
  AtomicFile file(io::arina::data_path(master, block));
  data.write_to(file);
  file.commit();
  std::shared_ptr<const Frames> outdated;
  lock.lock();
  Block& kept = blocks_[block];
  kept.written = received;
  kept.written_count = count;
  kept.file = io::arina::data_path(master, block);
  outdated.swap(kept.reader);
  lock.unlock();
}

void Recording::write_master(const std::filesystem::path& master, bool whole) const {
  FramesInfo info = info_;
  Index files = 0;
  {
    const std::lock_guard lock(mutex_);
    info.frame_count = frame_count();
    while (blocks_.contains(files) && blocks_.at(files).written >= 0) ++files;
  }
  if (files == 0) return;
  if (whole && info.scan_shape) {
    AtomicFile sidecar(io::arina::sidecar_path(master));
    io::arina::write_sidecar(info, *info.scan_shape, sidecar);
    sidecar.commit();
  }
  AtomicFile file(master);
  io::arina::write_master(master, info, files, file);
  file.commit();
}

bool Recording::keep_next(const std::filesystem::path& master, bool all) {
  if (is_kept_) return false;
  std::unique_lock lock(mutex_);
  const std::optional<Index> ready = find_ready(all);
  const bool closed = closed_;
  lock.unlock();
  if (ready) {
    write_block(master, *ready);
    master_is_stale_ = true;
  } else if (closed || master_is_stale_) {
    write_master(master, closed);
    master_is_stale_ = false;
    is_kept_ = closed;
  }
  return ready.has_value();
}

void Recording::release_kept(bool all) {
  std::vector<std::shared_ptr<std::uint8_t[]>> freed;  // once the lock is gone
  const std::lock_guard lock(mutex_);
  for (auto& [index, block] : blocks_) {
    const bool is_recent = reached_ < (index + 2) * block_frames_;
    if (block.written != block.received || block.pages.empty() || (is_recent && !all)) continue;
    std::ranges::move(std::exchange(block.pages, {}), std::back_inserter(freed));
    block.chunks = std::vector<Bytes>();
    block.room = {};
    block.released = true;
    bytes_ -= std::exchange(block.bytes, 0);
  }
}

}  // namespace assay::live
