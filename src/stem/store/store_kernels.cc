#include "stem/store/store_kernels.h"

#include <algorithm>
#include <cmath>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stem/store/store_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

// The loops here are plain: the compiler vectorises them for each target.
HWY_BEFORE_NAMESPACE();
namespace assay::stem::HWY_NAMESPACE {
namespace {

// Successive scan rows of a pixel lie in different blocks, which hardware does not foresee.
constexpr Index kRowsAhead = 3;

// Adds one detector row, over one scan row.
template <typename RowOf>
void add_moments(const RowOf& row_of, const Image<Index>& slots, Index row, int count,
                 double* HWY_RESTRICT totals, Vector2* HWY_RESTRICT centers) {
  PixelStore::Scratch scratch;
  using T = std::remove_cvref_t<decltype(*row_of(0, scratch))>;
  // Along a detector row, the sum of the running sums is the first moment about the row's end.
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint32_t, double>;
  constexpr Index kWithoutOverflow = 256;
  std::vector<Sum> sums(2 * static_cast<std::size_t>(count));
  Sum* HWY_RESTRICT running = sums.data();
  Sum* HWY_RESTRICT moment = sums.data() + count;
  for (Index column = 0; column < slots.shape.columns; ++column) {
    if (slots(row, column) < 0) continue;
    const Index last = std::min(column + kWithoutOverflow, slots.shape.columns) - 1;
    for (;; ++column) {
      const T* HWY_RESTRICT pixel = row_of(slots(row, column), scratch);
      for (int i = 0; i < count; ++i) moment[i] += running[i] += pixel[i];
      if (column == last || slots(row, column + 1) < 0) break;
    }
    for (int i = 0; i < count; ++i) {
      const auto total = static_cast<double>(running[i]);
      totals[i] += total;
      centers[i] +=
          Vector2(total * static_cast<double>(row),
                  total * static_cast<double>(column + 1) - static_cast<double>(moment[i]));
      running[i] = moment[i] = 0;
    }
  }
}

template <typename T>
void load_plain(const T* HWY_RESTRICT in, int count, float mean, float scale,
                float* HWY_RESTRICT out) {
  for (int i = 0; i < count; ++i) out[i] = (static_cast<float>(in[i]) - mean) * scale;
}

template <typename RowOf>
void load_shifted(const RowOf& row_of, const CleanScan& scan, const DiskPixel& pixel,
                  const ScanImages::Segment& segment, float scale, float* HWY_RESTRICT out) {
  std::array<PixelStore::Scratch, 4> scratch;
  const auto corner = [&](Index down, Index right) {
    return segment.begin + row_of(scan.slot(pixel.row + segment.row_shift + down,
                                            pixel.column + segment.column_shift + right, pixel),
                                  scratch[2 * down + right]);
  };
  const auto* HWY_RESTRICT top_left = corner(0, 0);
  const auto* HWY_RESTRICT top_right = corner(0, 1);
  const auto* HWY_RESTRICT bottom_left = corner(1, 0);
  const auto* HWY_RESTRICT bottom_right = corner(1, 1);
  const auto mean = static_cast<float>(pixel.mean);
  const auto row_slope = static_cast<float>(scan.descan.slope(0, 1));
  const auto column_slope = static_cast<float>(scan.descan.slope(1, 1));
  const float first_down = segment.row_fraction;
  const float first_right = segment.column_fraction;
  const auto count = static_cast<int>(segment.end - segment.begin);
  out += segment.begin;
  for (int i = 0; i < count; ++i) {
    const float down = first_down + row_slope * static_cast<float>(i);
    const float right = first_right + column_slope * static_cast<float>(i);
    const auto between = [](float a, float b, float share) { return a + share * (b - a); };
    const float top = between(top_left[i], top_right[i], right);
    const float bottom = between(bottom_left[i], bottom_right[i], right);
    out[i] = (between(top, bottom, down) - mean) * scale;
  }
}

void prefetch_row(const PixelStore& store, Index row, Index slot) {
  if (row >= store.scan.rows) return;
  const std::span<const std::byte> bytes = store.stored(slot, row);
  for (std::size_t i = 0; i < bytes.size(); i += 64) hwy::Prefetch(&bytes[i]);
}

}  // namespace

void measure_block(const PixelStore& store, const Image<Index>& slots, Index block, Index first,
                   Index end, FrameMoments& moments) {
  const Index rows = store.scan.rows;
  const Index columns = store.scan.columns;
  // A detector row at a time, so that its slots stay in cache for the block's every scan row.
  for (Index line = first; line < end; ++line) {
    for (Index row = block * store.block_rows; row < std::min((block + 1) * store.block_rows, rows);
         ++row) {
      store.visit_row(row, [&](const auto& row_of) {
        add_moments(row_of, slots, line, static_cast<int>(columns), &moments.totals[row * columns],
                    &moments.centers[row * columns]);
      });
    }
  }
}

void load_row(const CleanScan& scan, const DiskPixel& pixel, Index row,
              std::span<const ScanImages::Segment> segments, float scale, float* out) {
  const PixelStore& store = scan.store;
  const Index slot = scan.slots(pixel.row, pixel.column);
  if (segments.empty()) prefetch_row(store, row + kRowsAhead, slot);
  store.visit_row(row, [&](const auto& row_of) {
    if (segments.empty()) {
      PixelStore::Scratch scratch;
      load_plain(row_of(slot, scratch), static_cast<int>(store.scan.columns),
                 static_cast<float>(pixel.mean), scale, out);
    }
    for (const auto& segment : segments) load_shifted(row_of, scan, pixel, segment, scale, out);
  });
}

}  // namespace assay::stem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::stem {
namespace {

HWY_EXPORT(measure_block);
HWY_EXPORT(load_row);

std::vector<ScanImages::Segment> split_row(const Descan& descan, Index row, Index columns) {
  std::vector<ScanImages::Segment> segments;
  for (Index column = 0; column < columns; ++column) {
    const Vector2 shift = descan.at(row, column);
    const Eigen::Vector2<Index> whole = shift.array().floor().cast<Index>();
    if (segments.empty() || segments.back().row_shift != whole[0] ||
        segments.back().column_shift != whole[1]) {
      const Eigen::Vector2f fraction = (shift - whole.cast<double>()).cast<float>();
      segments.push_back({column, column, whole[0], whole[1], fraction[0], fraction[1]});
    }
    ++segments.back().end;
  }
  return segments;
}

}  // namespace

FrameMoments measure_frames(Context& context, const PixelStore& store, const Image<Index>& slots,
                            double background) {
  FrameMoments moments{store.scan, 0, std::vector<double>(store.scan.size()),
                       std::vector<Vector2>(store.scan.size(), Vector2::Zero())};
  store.in_batches(
      slots.shape.rows,
      [&](Index row, std::vector<Index>& list) {
        std::copy_if(&slots(row, 0), &slots(row, 0) + slots.shape.columns, std::back_inserter(list),
                     [](Index slot) { return slot >= 0; });
      },
      [&](Index first, Index end) {
        context.for_each(store.block_count(), [&](Index block) {
          HWY_DYNAMIC_DISPATCH(measure_block)(store, slots, block, first, end, moments);
        });
      });
  Vector2 background_moment(0, 0);
  for (Index pixel = 0; pixel < slots.shape.size(); ++pixel) {
    if (slots.values[pixel] < 0) continue;
    moments.background += background;
    background_moment +=
        background * point(pixel / slots.shape.columns, pixel % slots.shape.columns);
  }
  for (Index i = 0; i < store.scan.size(); ++i) {
    const double total = moments.totals[i] -= moments.background;
    moments.centers[i] = (moments.centers[i] - background_moment) / (total > 0 ? total : NAN);
  }
  return moments;
}

ScanImages::ScanImages(const CleanScan& scan)
    : scan_(scan), segments_(scan.store.scan.rows), bad_columns_(scan.store.scan.rows) {
  const auto [rows, columns] = scan.store.scan;
  for (const Index frame : scan.bad_frames)
    bad_columns_[frame / columns].push_back(frame % columns);
  if (!scan.descan.active()) return;
  for (Index row = 0; row < rows; ++row) segments_[row] = split_row(scan.descan, row, columns);
}

void ScanImages::load(const DiskPixel& pixel, Index row, float scale, float* out) const {
  HWY_DYNAMIC_DISPATCH(load_row)(scan_, pixel, row, segments_[row], scale, out);
  for (const Index column : bad_columns_[row]) out[column] = 0;
  for (Index i = 0; i < std::ssize(scan_.taper[1]); ++i) {
    out[i] *= scan_.taper[0][row] * scan_.taper[1][i];
  }
}

double ScanImages::mean(const DiskPixel& pixel) const {
  const Shape shape = scan_.store.scan;
  Eigen::ArrayXf values(shape.columns);
  double excess = 0;
  for (Index row = 0; row < shape.rows; ++row) {
    load(pixel, row, 1, values.data());
    excess += values.sum();
  }
  return pixel.mean + excess / static_cast<double>(shape.size() - std::ssize(scan_.bad_frames));
}

}  // namespace assay::stem
#endif
