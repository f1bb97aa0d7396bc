#include "ssb/scan/read.h"

#include <tbb/enumerable_thread_specific.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/numbers.h"
#include "ssb/scan/frame_kernels.h"

namespace assay::ssb {
namespace {

// Longer blocks stream better from memory, and shorter ones share out better among threads.
constexpr Index kShortestBlock = 256;
constexpr Index kLongestBlock = 2048;
constexpr Index kFewestBlocks = 64;

constexpr Index kStripFrames = kFramesPerLowSum;  // transposed at once, while they are in cache
constexpr Index kBatchBytes = Index{1} << 16;     // of frames asked for at once

std::vector<PixelRun> assign_slots(const Circle& region, RawScan& scan) {
  std::vector<PixelRun> runs;
  const Shape detector = scan.slots.shape;
  for (Index row = 0; row < detector.rows; ++row) {
    PixelRun run{0, 0, scan.store.slots};
    for (Index column = 0; column < detector.columns; ++column) {
      if (!region.contains(row, column)) continue;
      if (run.count++ == 0) run.pixel = row * detector.columns + column;
      scan.slots(row, column) = scan.store.slots++;
    }
    if (run.count > 0) runs.push_back(run);
  }
  return runs;
}

struct Block {
  PixelStore::Values values;
  std::vector<double> sum;
  std::vector<double> frame_totals;
  std::vector<double> missing;  // empty for counts
  Index spikes = 0;
};

void zero_dropped(const ReadPlan& plan, ElementType type, std::byte* frame) {
  const Index size = size_of(type);
  for (const Index pixel : plan.dropped) std::fill_n(frame + pixel * size, size, std::byte{0});
}

// Reads blocks of scan rows for one thread.
class BlockReader {
 public:
  BlockReader(const Frames& frames, const ReadPlan& plan, const PixelStore& store,
              const std::vector<PixelRun>& runs)
      : frames_(frames),
        plan_(plan),
        runs_(runs),
        pixels_(frames.info().detector_shape.size()),
        batch_(plan.sampling.column_step == 1 ? divide_up(kBatchBytes, frames.info().frame_bytes())
                                              : 1),
        slots_(round_up(store.slots, PixelStore::kTile)),
        slot_stride_(store.slot_stride),
        raw_(batch_ * frames.info().frame_bytes()),
        converted_(pixels_ * Index{sizeof(float)}),
        strip_(std::min(kStripFrames, slot_stride_) * slots_ * Index{sizeof(float)}),
        low_sum_(pixels_) {}

  // Starts again with a wider type at the first value that does not fit.
  Block read(Index first, Index count) {
    if (auto block = read_as<std::uint8_t>(first, count)) return std::move(*block);
    if (auto block = read_as<std::uint16_t>(first, count)) return std::move(*block);
    return *read_as<float>(first, count);
  }

 private:
  template <typename Stored>
  std::optional<Block> read_as(Index first, Index count) {
    Buffer<Stored> values(slots_ * slot_stride_);
    auto* strip = reinterpret_cast<Stored*>(strip_.data());
    Block block;
    block.sum.resize(pixels_);
    for (Index done = 0; done < count; done += kStripFrames) {
      const Index frames = std::min(kStripFrames, count - done);
      std::fill_n(low_sum_.data(), pixels_, 0);
      for (Index i = 0; i < frames;) {
        const Index position = first + done + i;
        const Index left_in_row =
            plan_.sampling.shape.columns - position % plan_.sampling.shape.columns;
        const Index batch = std::min({batch_, frames - i, left_in_row});
        frames_.read(plan_.sampling.frame(position), batch, raw_.data());
        for (Index j = 0; j < batch; ++j, ++i) {
          if (!take(raw_.data() + j * frames_.info().frame_bytes(), strip + i * slots_, block))
            return std::nullopt;
        }
      }
      for (Index i = 0; i < pixels_; ++i) block.sum[i] += low_sum_[i];
      transpose(strip, {round_up(frames, PixelStore::kTile), slots_}, values.data() + done,
                slot_stride_);
    }
    block.values = std::move(values);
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
    Tally tally;
    if constexpr (std::is_integral_v<Stored>) {
      if (!ready && !convert_frame(raw, type, pixels_, plan_.ceiling < 0xFFFF, frame)) return false;
      tally = tally_frame(frame, pixels_, plan_.ceiling, block.sum.data(), low_sum_.data());
    } else {
      block.missing.resize(pixels_);
      convert_frame(raw, type, pixels_, frame);
      tally = tally_frame(frame, pixels_, plan_.ceiling, block.sum.data(), block.missing.data());
    }
    block.frame_totals.push_back(tally.total);
    block.spikes += tally.spikes;
    if constexpr (sizeof(Stored) == 1) {
      return copy_as_bytes(frame, runs_, slots);
    } else {
      for (const PixelRun& run : runs_) std::copy_n(frame + run.pixel, run.count, slots + run.slot);
      return true;
    }
  }

  const Frames& frames_;
  const ReadPlan& plan_;
  const std::vector<PixelRun>& runs_;
  Index pixels_;
  Index batch_;
  Index slots_;  // with padding
  Index slot_stride_;
  Buffer<std::byte> raw_;
  Buffer<std::byte> converted_;
  Buffer<std::byte> strip_;
  Buffer<std::uint16_t> low_sum_;
};

void add_to(std::vector<double>& sum, const std::vector<double>& part) {
  std::ranges::transform(sum, part, sum.begin(), std::plus());
}

}  // namespace

Sampling Sampling::at_most(Shape scan, Index frames) {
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
  scan.sum = scan.missing = Image<double>(detector);
  const std::vector<PixelRun> runs = assign_slots(plan.region, scan);
  PixelStore& store = scan.store;
  store.scan = plan.sampling.shape;
  const Index wanted = std::clamp(store.scan.size() / kFewestBlocks, kShortestBlock, kLongestBlock);
  store.block_rows = std::min(divide_up(wanted, store.scan.columns), store.scan.rows);
  const Index block_frames = store.block_rows * store.scan.columns;
  store.slot_stride = round_up(block_frames, 64) +
                      (block_frames >= 1024 ? 64 : 0);  // spreads slots over cache sets
  const Index block_count = divide_up(store.scan.rows, store.block_rows);
  const Index block_values = round_up(store.slots, PixelStore::kTile) * store.slot_stride;

  // Each thread stages a strip and sums the detector; each position has a few statistics.
  const Index working_bytes =
      context.threads() *
          (4 * std::min(kStripFrames, store.slot_stride) * store.slots + 64 * detector.size()) +
      64 * store.scan.size();
  const auto require_room = [&](Index store_bytes) {
    require_memory("holding the bright-field pixels of this scan",
                   static_cast<double>(store_bytes + working_bytes), context.memory_limit());
  };
  require_room(block_count * block_values * plan.bytes_per_value);

  tbb::enumerable_thread_specific<BlockReader> readers(
      [&] { return BlockReader(frames, plan, store, runs); });
  context.fold_in_order(
      block_count,
      [&](Index index) {
        const Index first = index * block_frames;
        return readers.local().read(first, std::min(block_frames, store.scan.size() - first));
      },
      [&](Index index, Block block) {
        const Index width =
            std::visit([](const auto& values) { return Index{sizeof values[0]}; }, block.values);
        scan.bytes += block_values * width;
        require_room(scan.bytes + (block_count - index - 1) * block_values);
        store.blocks.push_back(std::move(block.values));
        add_to(scan.sum.values, block.sum);
        scan.frame_totals.insert(scan.frame_totals.end(), block.frame_totals.begin(),
                                 block.frame_totals.end());
        add_to(scan.missing.values, block.missing);
        scan.spikes += block.spikes;
      });
  return scan;
}

Image<double> sum_frames(Context& context, const Frames& frames, const ReadPlan& plan,
                         std::span<const Index> positions) {
  constexpr Index kFramesPerTask = 64;
  const FramesInfo& info = frames.info();
  const Index pixels = info.detector_shape.size();
  Image<double> sum(info.detector_shape);
  context.fold_in_order(
      divide_up(std::ssize(positions), kFramesPerTask),
      [&](Index task) {
        Buffer<std::byte> raw(info.frame_bytes());
        Buffer<float> frame(pixels);
        std::vector<double> part(pixels);
        std::vector<double> missing(pixels);
        const Index end = std::min((task + 1) * kFramesPerTask, std::ssize(positions));
        for (Index i = task * kFramesPerTask; i < end; ++i) {
          frames.read(plan.sampling.frame(positions[i]), 1, raw.data());
          zero_dropped(plan, info.element_type, raw.data());
          convert_frame(raw.data(), info.element_type, pixels, frame.data());
          tally_frame(frame.data(), pixels, plan.ceiling, part.data(), missing.data());
        }
        return part;
      },
      [&](Index, const std::vector<double>& part) { add_to(sum.values, part); });
  return sum;
}

}  // namespace assay::ssb
