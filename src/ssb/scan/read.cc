#include "ssb/scan/read.h"

#include <tbb/enumerable_thread_specific.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/numbers.h"
#include "ssb/scan/frame_kernels.h"

namespace assay::ssb {
namespace {

constexpr Index kBlockFrames = 256;  // long enough runs for each pixel to stream from memory
constexpr Index kBatchBytes = Index{1} << 16;  // of frames asked for at once
constexpr Index kSurveyFrames = 1024;
constexpr Index kSurveyValues = Index{1} << 26;

// Neighbouring pixels of one detector row, and the slot of the first.
struct Run {
  Index pixel;
  Index count;
  Index slot;
};

std::vector<Run> assign_slots(const Circle& region, RawScan& scan) {
  std::vector<Run> runs;
  const Shape detector = scan.slots.shape;
  for (Index row = 0; row < detector.rows; ++row) {
    Run run{0, 0, scan.store.slots};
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
  Index not_finite = 0;
};

// Reads blocks of scan rows for one thread: as 16-bit counts if they all are such, else as floats.
class BlockReader {
 public:
  BlockReader(const Frames& frames, const Sampling& sampling, const PixelStore& store,
              const std::vector<Run>& runs)
      : frames_(frames),
        sampling_(sampling),
        runs_(runs),
        pixels_(frames.info().detector_shape.size()),
        batch_(sampling.column_step == 1 ? divide_up(kBatchBytes, frames.info().frame_bytes()) : 1),
        staged_{round_up(store.block_rows * store.scan.columns, PixelStore::kTile),
                round_up(store.slots, PixelStore::kTile)},
        slot_stride_(store.slot_stride),
        raw_(batch_ * frames.info().frame_bytes()) {}

  Block read(Index first, Index count) {
    if (auto block = read_counts(first, count)) return std::move(*block);
    return read_floats(first, count);
  }

 private:
  // Calls use(i, frame) for each frame until it returns false.
  template <typename Use>
  bool for_each_frame(Index first, Index count, const Use& use) {
    const Index columns = sampling_.shape.columns;
    for (Index done = 0; done < count;) {
      const Index batch = std::min(batch_, columns - done % columns);
      frames_.read(sampling_.frame(first + done), batch, raw_.data());
      for (Index i = 0; i < batch; ++i, ++done) {
        if (!use(done, raw_.data() + i * frames_.info().frame_bytes())) return false;
      }
    }
    return true;
  }

  template <typename Stored, typename Staged>
  PixelStore::Values by_pixel(const Buffer<Staged>& staging) const {
    Buffer<Stored> values(staged_.columns * slot_stride_);
    transpose(staging.data(), staged_, values.data(), slot_stride_);
    return values;
  }

  std::optional<Block> read_counts(Index first, Index count) {
    const ElementType type = frames_.info().element_type;
    if (counts_.data() == nullptr) counts_ = Buffer<std::uint16_t>(staged_.size(), 0);
    Buffer<std::uint16_t> converted(pixels_);
    Buffer<std::uint32_t> sum(pixels_, 0);
    Block block;
    std::uint16_t bits = 0;
    const bool all_counts = for_each_frame(first, count, [&](Index i, std::byte* raw) {
      auto* frame = reinterpret_cast<std::uint16_t*>(raw);
      if (type != ElementType::uint16) {
        frame = converted.data();
        if (!convert_frame(raw, type, pixels_, frame)) return false;
      }
      block.frame_totals.push_back(tally_frame(frame, pixels_, sum.data()));
      for (const Run& run : runs_) {
        bits |= copy_counts(frame + run.pixel, run.count, &counts_[i * staged_.columns + run.slot]);
      }
      return true;
    });
    if (!all_counts) return std::nullopt;
    block.sum.assign(sum.data(), sum.data() + pixels_);
    block.values =
        bits <= 0xFF ? by_pixel<std::uint8_t>(counts_) : by_pixel<std::uint16_t>(counts_);
    return block;
  }

  Block read_floats(Index first, Index count) {
    if (floats_.data() == nullptr) floats_ = Buffer<float>(staged_.size(), 0);
    Buffer<float> frame(pixels_);
    Block block;
    block.sum.resize(pixels_);
    for_each_frame(first, count, [&](Index i, const std::byte* raw) {
      block.not_finite += convert_frame(raw, frames_.info().element_type, pixels_, frame.data());
      block.frame_totals.push_back(tally_frame(frame.data(), pixels_, block.sum.data()));
      for (const Run& run : runs_) {
        std::copy_n(&frame[run.pixel], run.count, &floats_[i * staged_.columns + run.slot]);
      }
      return true;
    });
    block.values = by_pixel<float>(floats_);
    return block;
  }

  const Frames& frames_;
  const Sampling& sampling_;
  const std::vector<Run>& runs_;
  Index pixels_;
  Index batch_;
  Shape staged_;  // frames by slots, padded
  Index slot_stride_;
  Buffer<std::byte> raw_;
  Buffer<std::uint16_t> counts_;
  Buffer<float> floats_;
};

void add_to(std::vector<double>& sum, const std::vector<double>& part) {
  std::ranges::transform(sum, part, sum.begin(), std::plus());
}

}  // namespace

Sampling Sampling::survey(Shape scan, Shape detector) {
  const Index frames = std::clamp<Index>(kSurveyValues / detector.size(), 16, kSurveyFrames);
  const Index side = std::lround(std::sqrt(frames));
  const Index row_step = divide_up(scan.rows, side);
  const Index column_step = divide_up(scan.columns, side);
  return {{scan.rows / row_step, scan.columns / column_step},
          row_step / 2 * scan.columns + column_step / 2,
          row_step * scan.columns,
          column_step};
}

RawScan read_scan(Context& context, const Frames& frames, const Sampling& sampling,
                  const Circle& region, Index bytes_per_value) {
  const Shape detector = frames.info().detector_shape;
  RawScan scan{.store = {},
               .slots = Image<Index>(detector, -1),
               .sum = Image<double>(detector),
               .frame_totals = {}};
  const std::vector<Run> runs = assign_slots(region, scan);
  PixelStore& store = scan.store;
  store.scan = sampling.shape;
  store.block_rows = std::min(divide_up(kBlockFrames, store.scan.columns), store.scan.rows);
  const Index block_frames = store.block_rows * store.scan.columns;
  store.slot_stride = round_up(block_frames, 64);
  const Index block_count = divide_up(store.scan.rows, store.block_rows);
  const Index block_values = round_up(store.slots, PixelStore::kTile) * store.slot_stride;

  // Each thread stages a block and sums the detector; each position has a few statistics.
  const Index working_bytes =
      context.threads() * (4 * block_values + 48 * detector.size()) + 64 * store.scan.size();
  const auto require_room = [&](Index store_bytes) {
    require_memory("holding the bright-field pixels of this scan",
                   static_cast<double>(store_bytes + working_bytes), context.memory_limit());
  };
  require_room(block_count * block_values * bytes_per_value);

  tbb::enumerable_thread_specific<BlockReader> readers(
      [&] { return BlockReader(frames, sampling, store, runs); });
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
        scan.not_finite += block.not_finite;
      });
  return scan;
}

Image<double> sum_frames(Context& context, const Frames& frames, const Sampling& sampling,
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
        const Index end = std::min((task + 1) * kFramesPerTask, std::ssize(positions));
        for (Index i = task * kFramesPerTask; i < end; ++i) {
          frames.read(sampling.frame(positions[i]), 1, raw.data());
          convert_frame(raw.data(), info.element_type, pixels, frame.data());
          tally_frame(frame.data(), pixels, part.data());
        }
        return part;
      },
      [&](Index, const std::vector<double>& part) { add_to(sum.values, part); });
  return sum;
}

}  // namespace assay::ssb
