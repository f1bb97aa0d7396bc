#include "stem/store/read.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "core/numbers.h"
#include "core/reject.h"
#include "stem/store/frame_kernels.h"

namespace assay::stem {
namespace {

// Longer blocks stream better from memory, and shorter ones share out better among threads.
constexpr Index kShortestBlock = 256;
constexpr Index kLongestBlock = 2048;
constexpr Index kFewestBlocks = 64;

constexpr Index kStripFrames = kFramesPerLowSum;  // transposed at once, while they are in cache
constexpr Index kBatchBytes = Index{1} << 16;     // of frames asked for at once

// Which pixels a read keeps, and how it cuts the scan into blocks.
struct Layout {
  Layout(Shape scan, const std::vector<Index>& pixels) : slots(std::ssize(pixels)) {
    const Index wanted = std::clamp(scan.size() / kFewestBlocks, kShortestBlock, kLongestBlock);
    block_rows = std::min(divide_up(wanted, scan.columns), scan.rows);
    block_count = divide_up(scan.rows, block_rows);
    block_frames = block_rows * scan.columns;
    stride = round_up(block_frames, 64) +
             (block_frames >= 1024 ? 64 : 0);  // spreads slots over cache sets
    for (Index slot = 0; slot < slots; ++slot) {
      if (slot == 0 || pixels[slot] != pixels[slot - 1] + 1)
        runs.push_back({pixels[slot], 0, slot});
      ++runs.back().count;
    }
  }

  [[nodiscard]] Index padded_slots() const { return round_up(slots, PixelStore::kTile); }

  Index slots;
  Index block_rows;
  Index block_count;
  Index block_frames;
  Index stride;  // from one slot's values to the next one's
  std::vector<PixelRun> runs;
};

struct Block {
  std::unique_ptr<StoredBlock> values;
  std::vector<double> sum;
  std::vector<double> frame_totals;
  std::vector<double> gaps;  // empty if there are none
  std::vector<Index> lost;
  Index spikes = 0;
  Index invalid = 0;
};

void zero_dropped(const ReadPlan& plan, ElementType type, std::byte* frame) {
  const Index size = size_of(type);
  for (const Index pixel : plan.dropped) std::fill_n(frame + pixel * size, size, std::byte{0});
}

bool is_invalid(const ReadPlan& plan, ElementType type, const std::byte* frame, Index pixel) {
  const double value = read_scalar(type, frame, pixel);
  return !std::isfinite(value) || value > plan.largest_valid;
}

bool is_lost(const ReadPlan& plan, const FramesInfo& info, Index number, const std::byte* frame) {
  const Index size = size_of(info.element_type);
  return info.lost_frames.contains(number) ||
         (is_invalid(plan, info.element_type, frame, 0) &&
          std::memcmp(frame, frame + size, info.frame_bytes() - size) == 0);
}

// Reads blocks of scan rows for one thread.
class BlockReader {
 public:
  BlockReader(const Frames& frames, const ReadPlan& plan, const Layout& layout)
      : frames_(frames),
        plan_(plan),
        layout_(layout),
        pixels_(frames.info().detector_shape.size()),
        batch_(plan.grid.column_step == 1 ? divide_up(kBatchBytes, frames.info().frame_bytes())
                                          : 1),
        slots_(layout.padded_slots()),
        slot_stride_(layout.stride),
        raw_(batch_ * frames.info().frame_bytes()),
        converted_(pixels_ * Index{sizeof(float)}),
        strip_(std::min(kStripFrames, slot_stride_) * slots_ * Index{sizeof(float)}),
        low_sum_(pixels_),
        bytes_(allocate_pages<std::uint8_t>(slots_ * slot_stride_)),
        packing_(allocate_pages<std::uint8_t>(
            PackedBlock::most_bytes(slots_, {layout.block_rows, plan.grid.shape.columns}))) {}

  // Starts again with a wider type at the first value that does not fit.
  Block read(Index first, Index count) {
    if (auto block = read_as<std::uint8_t>(first, count)) return std::move(*block);
    if (auto block = read_as<std::uint16_t>(first, count)) return std::move(*block);
    return *read_as<float>(first, count);
  }

 private:
  template <typename Stored>
  std::optional<Block> read_as(Index first, Index count) {
    constexpr bool kPacked = sizeof(Stored) == 1;
    auto own = allocate_pages<Stored>(kPacked ? 0 : slots_ * slot_stride_);
    Stored* values = kPacked ? reinterpret_cast<Stored*>(bytes_.get()) : own.get();
    auto* strip = reinterpret_cast<Stored*>(strip_.data());
    Block block;
    block.sum.resize(pixels_);
    for (Index done = 0; done < count; done += kStripFrames) {
      const Index frames = std::min(kStripFrames, count - done);
      std::fill_n(low_sum_.data(), pixels_, 0);
      for (Index i = 0; i < frames;) {
        const Index position = first + done + i;
        const Index left_in_row = plan_.grid.shape.columns - position % plan_.grid.shape.columns;
        const Index batch = std::min({batch_, frames - i, left_in_row});
        frames_.read(plan_.grid.frame(position), batch, raw_.data());
        for (Index j = 0; j < batch; ++j, ++i) {
          std::byte* raw = raw_.data() + j * frames_.info().frame_bytes();
          if (is_lost(plan_, frames_.info(), plan_.grid.frame(position) + j, raw)) {
            std::fill_n(raw, frames_.info().frame_bytes(), std::byte{0});
            block.lost.push_back(position + j);
          }
          if (!take(raw, strip + i * slots_, block)) return std::nullopt;
        }
      }
      for (Index i = 0; i < pixels_; ++i) block.sum[i] += low_sum_[i];
      transpose(strip, {round_up(frames, PixelStore::kTile), slots_}, values + done, slot_stride_);
    }
    const Index columns = plan_.grid.shape.columns;
    if constexpr (kPacked) {
      block.values = std::make_unique<StoredBlock>(PackedBlock(
          values, slot_stride_, layout_.slots, {count / columns, columns}, packing_.get()));
    } else {
      block.values =
          std::make_unique<StoredBlock>(PlainBlock<Stored>{std::move(own), slot_stride_, columns});
    }
    return block;
  }

  // Adds one frame to the block's sums, and copies its kept pixels to `slots` if they fit.
  template <typename Stored>
  bool take(std::byte* raw, Stored* slots, Block& block) {
    using Value = std::conditional_t<std::is_integral_v<Stored>, std::uint16_t, float>;
    const ElementType type = frames_.info().element_type;
    const bool ready = std::is_integral_v<Stored> && type == ElementType::uint16;
    auto* frame = reinterpret_cast<Value*>(ready ? raw : converted_.data());
    zero_dropped(plan_, type, raw);
    gaps_.clear();
    if constexpr (std::is_integral_v<Stored>) {
      if (!ready && !convert_frame(raw, type, pixels_, limit_ < 0xFFFF, frame)) return false;
      const auto limit = static_cast<std::uint16_t>(std::min(limit_, 65535.0F));
      block.frame_totals.push_back(
          tally_frame(frame, pixels_, limit, block.sum.data(), low_sum_.data(), gaps_));
    } else {
      convert_frame(raw, type, pixels_, frame);
      block.frame_totals.push_back(tally_frame(frame, pixels_, limit_, block.sum.data(), gaps_));
    }
    if (!gaps_.empty() && !fill_gaps(raw, frame, block)) return false;
    if constexpr (sizeof(Stored) == 1) {
      return copy_as_bytes(frame, layout_.runs, slots);
    } else {
      for (const PixelRun& run : layout_.runs)
        std::copy_n(frame + run.pixel, run.count, slots + run.slot);
      return true;
    }
  }

  // Returns false if a stand-in does not fit.
  template <typename Value>
  bool fill_gaps(const std::byte* raw, Value* frame, Block& block) {
    block.gaps.resize(pixels_);
    for (const Index pixel : gaps_) {
      ++(is_invalid(plan_, frames_.info().element_type, raw, pixel) ? block.invalid : block.spikes);
      ++block.gaps[pixel];
      const float value = plan_.stand_ins.empty() ? 0 : plan_.stand_ins[pixel];
      if (std::is_integral_v<Value> && value != std::clamp(std::round(value), 0.0F, 65535.0F))
        return false;
      frame[pixel] = static_cast<Value>(value);
      block.frame_totals.back() += value;
    }
    return true;
  }

  const Frames& frames_;
  const ReadPlan& plan_;
  const Layout& layout_;
  float limit_ = plan_.limit();
  std::vector<Index> gaps_;  // of one frame
  Index pixels_;
  Index batch_;
  Index slots_;  // with padding
  Index slot_stride_;
  Buffer<std::byte> raw_;
  Buffer<std::byte> converted_;
  Buffer<std::byte> strip_;
  Buffer<std::uint16_t> low_sum_;
  std::shared_ptr<std::uint8_t[]> bytes_;
  std::shared_ptr<std::uint8_t[]> packing_;
};

void add_to(std::vector<double>& sum, const std::vector<double>& part) {
  std::ranges::transform(sum, part, sum.begin(), std::plus());
}

template <typename Take>
void read_blocks(Context& context, const Frames& frames, const ReadPlan& plan, const Layout& layout,
                 const Take& take) {
  PerThread<BlockReader> readers([&] { return BlockReader(frames, plan, layout); });
  context.fold_in_order(
      layout.block_count,
      [&](Index index) {
        const Index first = index * layout.block_frames;
        return readers.local().read(first,
                                    std::min(layout.block_frames, plan.grid.shape.size() - first));
      },
      [&](Index, Block block) { take(block); });
}

// Each thread has a strip, a block of bytes and room to pack it, and sums of the detector. Twice as
// many finished blocks may be waiting for their turn.
Index reading_bytes(const Context& context, const FramesInfo& info, const ReadPlan& plan,
                    const Layout& layout) {
  const Index threads = std::min<Index>(context.threads(), layout.block_count);
  const Index block = layout.padded_slots() * layout.stride;
  const Index strip = layout.padded_slots() * std::min(kStripFrames, layout.stride);
  return threads * (2 * block + plan.bytes_per_value * strip + 64 * info.detector_shape.size() +
                    4 * kBatchBytes) +
         std::min(2 * threads, layout.block_count) * plan.bytes_per_value * block;
}

// Finding and cleaning the disk, and what is kept for each scan position.
Index cleaning_bytes(Shape scan, Shape detector) {
  return 96 * scan.size() + 128 * detector.size();
}

// Reads some of `pixels` again. `sum` is that of the first read, and shows if the data have
// changed.
struct Rereader {
  std::vector<StoredBlock> operator()(const std::vector<Index>& slots) const {
    std::vector<Index> some = slots;
    for (Index& slot : some) slot = pixels[slot];
    std::vector<StoredBlock> blocks;
    std::vector<double> again(sum->size());
    read_blocks(context, frames, plan, Layout(plan.grid.shape, some), [&](Block& block) {
      blocks.push_back(std::move(*block.values));
      add_to(again, block.sum);
    });
    if (again != *sum) reject("The scan changed while it was being read.");
    return blocks;
  }

  Context& context;
  const Frames& frames;
  ReadPlan plan;
  std::vector<Index> pixels;
  std::shared_ptr<const std::vector<double>> sum;
};

}  // namespace

float ReadPlan::limit() const {
  const auto valid =
      static_cast<float>(std::min<double>(largest_valid, std::numeric_limits<float>::max()));
  return std::min(ceiling, valid > largest_valid ? std::nextafter(valid, 0.0F) : valid);
}

ReadGrid ReadGrid::at_most(Shape scan, Index frames) {
  if (scan.size() <= frames) return whole(scan);
  const Index side = std::lround(std::sqrt(frames));
  const Index row_step = divide_up(scan.rows, side);
  const Index column_step = divide_up(scan.columns, side);
  return {{scan.rows / row_step, scan.columns / column_step},
          row_step / 2 * scan.columns + column_step / 2,
          row_step * scan.columns,
          column_step};
}

RawScan read_scan(Context& context, const Frames& frames, const ReadPlan& plan) {
  const Shape detector = frames.info().detector_shape;
  RawScan scan;
  scan.slots = Image<Index>(detector, -1);
  scan.sum = scan.gaps = Image<double>(detector);
  std::vector<Index> pixels;
  for (Index pixel = 0; pixel < detector.size(); ++pixel) {
    if (!plan.region.contains(pixel / detector.columns, pixel % detector.columns)) continue;
    scan.slots.values[pixel] = std::ssize(pixels);
    pixels.push_back(pixel);
  }
  const Shape shape = plan.grid.shape;
  const Layout layout(shape, pixels);
  const auto sum = std::make_shared<std::vector<double>>(detector.size());
  BlockCache::Reread reread;
  if (plan.lasting) reread = Rereader{context, frames, plan, pixels, sum};
  MemoryLedger& ledger = context.memory();
  scan.reserved = ledger.reserve(frames.info().buffer_bytes + cleaning_bytes(shape, detector));
  const auto blocks =
      std::make_shared<BlockCache>(ledger, layout.block_count, layout.slots,
                                   reading_bytes(context, frames.info(), plan, layout), reread);
  ledger.lend_rest_to(blocks);
  scan.store = {shape, layout.block_rows, blocks};

  scan.frame_totals.reserve(shape.size());
  read_blocks(context, frames, plan, layout, [&](Block& block) {
    blocks->append(std::move(*block.values));
    add_to(*sum, block.sum);
    scan.frame_totals.insert(scan.frame_totals.end(), block.frame_totals.begin(),
                             block.frame_totals.end());
    add_to(scan.gaps.values, block.gaps);
    scan.lost.insert(scan.lost.end(), block.lost.begin(), block.lost.end());
    scan.invalid += block.invalid;
    scan.spikes += block.spikes;
  });
  scan.sum.values = *sum;
  return scan;
}

FrameSums sum_frames(Context& context, const Frames& frames, const ReadPlan& plan,
                     std::span<const Index> positions) {
  constexpr Index kFramesPerTask = 64;
  const FramesInfo& info = frames.info();
  const Index pixels = info.detector_shape.size();
  const FrameSums none{Image<double>(info.detector_shape), Image<double>(info.detector_shape)};
  FrameSums all = none;
  context.fold_in_order(
      divide_up(std::ssize(positions), kFramesPerTask),
      [&](Index task) {
        Buffer<std::byte> raw(info.frame_bytes());
        Buffer<float> frame(pixels);
        FrameSums part = none;
        const Index end = std::min((task + 1) * kFramesPerTask, std::ssize(positions));
        for (Index i = task * kFramesPerTask; i < end; ++i) {
          frames.read(plan.grid.frame(positions[i]), 1, raw.data());
          zero_dropped(plan, info.element_type, raw.data());
          convert_frame(raw.data(), info.element_type, pixels, frame.data());
          std::vector<Index> gaps;
          tally_frame(frame.data(), pixels, plan.limit(), part.sum.values.data(), gaps);
          for (const Index pixel : gaps) ++part.gaps.values[pixel];
        }
        return part;
      },
      [&](Index, const FrameSums& part) {
        add_to(all.sum.values, part.sum.values);
        add_to(all.gaps.values, part.gaps.values);
      });
  return all;
}

}  // namespace assay::stem
