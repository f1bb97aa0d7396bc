#include "density/cpu/product.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/memory.h"
#include "core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "density/cpu/product.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "density/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::density::cpu::HWY_NAMESPACE {

// A patch of the result stays in registers while it gathers kDepth terms. A task owns a tile of
// patches, and its packed share of the right operand stays in the second-level cache.
constexpr int kPatchRows = 6;
constexpr int kPatchVectors = kLanes == 16 ? 4 : 2;
constexpr int kPatchColumns = kPatchVectors * kLanes;
constexpr Index kPatch = kPatchRows * kPatchColumns;
constexpr Index kDepth = 256;
constexpr Index kTileRows = 86 * kPatchRows;
constexpr Index kTileColumns = 512;
constexpr Index kLeftStride = kDepth + 16;  // padded, so that rows fall in different cache sets

struct Range {
  Index first;
  Index count;
};

// Element (i, k) of `left` is at i kRowStep + k kTermStep.
template <Index kRowStep, Index kTermStep>
HWY_NOINLINE void add_patch(const float* left, const float* right, Index terms, bool first,
                            float* HWY_RESTRICT patch) {
  Vector sums[kPatchRows * kPatchVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kPatchRows * kPatchVectors; ++i) {
    sums[i] = hn::Zero(kFloats);
    hwy::Prefetch(patch + i * kLanes);
  }
#pragma GCC unroll 2
  for (Index k = 0; k < terms; ++k, left += kTermStep, right += kPatchColumns) {
    Vector row[kPatchVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kPatchVectors; ++j) row[j] = hn::Load(kFloats, right + j * kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kPatchRows; ++i) {
      const Vector factor = splat(left[i * kRowStep]);
#pragma GCC unroll 4
      for (int j = 0; j < kPatchVectors; ++j) {
        sums[i * kPatchVectors + j] = hn::MulAdd(factor, row[j], sums[i * kPatchVectors + j]);
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kPatchRows * kPatchVectors; ++i) {
    float* target = patch + i * kLanes;
    hn::Store(first ? sums[i] : sums[i] + hn::Load(kFloats, target), kFloats, target);
  }
}

// Widens part of a row, and pads it with zeros. A row past the end is all padding.
void read_row(const Rows& rows, Index row, Range columns, Index padded, float* to) {
  const Index count = row < rows.count ? columns.count : 0;
  if (count > 0) storage::widen(rows.type, rows.at(row, columns.first), count, to);
  std::fill(to + count, to + padded, 0.0F);
}

// Packs rows that run across the terms into panels [panel][term][kWidth].
template <int kWidth>
void pack_across(const Rows& rows, Range terms, Range columns, float* panels) {
  HWY_ALIGN float line[std::max(kTileRows, kTileColumns)];
  const Index padded = round_up(columns.count, kWidth);
  for (Index k = 0; k < terms.count; ++k) {
    read_row(rows, terms.first + k, columns, padded, line);
    for (Index j = 0; j < padded; j += kWidth) {
      std::memcpy(panels + j * kDepth + k * kWidth, line + j, kWidth * sizeof(float));
    }
  }
}

// The same from rows that run along the terms, for the right operand.
void pack_along(const Rows& rows, Range terms, Range columns, float* panels) {
  HWY_ALIGN float lines[kLanes * kLeftStride];
  const Index padded = round_up(terms.count, 4);
  for (Index j = 0; j < round_up(columns.count, kPatchColumns); j += kLanes) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      read_row(rows, columns.first + j + lane, terms, padded, lines + lane * kLeftStride);
    }
    float* target = panels + (j - j % kPatchColumns) * kDepth + j % kPatchColumns;
    for (Index k = 0; k < padded; k += 4) {
      Vector four[4];
      load_four(lines + k, kLeftStride, four);
      for (int i = 0; i < 4; ++i) storage::store(four[i], target + (k + i) * kPatchColumns);
    }
  }
}

class Tile {
 public:
  static Index scratch_size(Index rows, Index columns) {
    return (rows + kDepth) * columns + kDepth * rows;
  }

  Tile(const MatrixProduct& product, Range rows, Range columns, float* scratch)
      : product_(product),
        rows_(rows),
        columns_(columns),
        width_(round_up(columns.count, kPatchColumns)),
        right_(scratch),
        patches_(right_ + kDepth * width_),
        left_(patches_ + round_up(rows.count, kPatchRows) * width_) {}

  void compute() {
    const Index depth = product_.left.width();
    if (depth == 0) std::fill(patches_, left_, 0.0F);
    for (Index k = 0; k < depth; k += kDepth) add({k, std::min(kDepth, depth - k)});
    write();
  }

 private:
  void add(Range terms) {
    const auto& [left, left_transposed] = product_.left;
    const auto& [right, right_transposed] = product_.right;
    (right_transposed ? pack_along : pack_across<kPatchColumns>)(right, terms, columns_, right_);
    if (left_transposed) pack_across<kPatchRows>(left, terms, rows_, left_);
    HWY_ALIGN float lines[kPatchRows * kLeftStride];
    for (Index i = 0; i < rows_.count; i += kPatchRows) {
      for (Index r = 0; r < kPatchRows && !left_transposed; ++r) {
        read_row(left, rows_.first + i + r, terms, terms.count, lines + r * kLeftStride);
      }
      for (Index j = 0; j < width_; j += kPatchColumns) {
        const float* panel = right_ + j * kDepth;
        float* patch = patches_ + i * width_ + j * kPatchRows;
        if (left_transposed) {
          add_patch<1, kPatchRows>(left_ + i * kDepth, panel, terms.count, terms.first == 0, patch);
        } else {
          add_patch<kLeftStride, 1>(lines, panel, terms.count, terms.first == 0, patch);
        }
      }
    }
  }

  void write() const {
    const MutableTensor& result = product_.result;
    HWY_ALIGN float bias[kTileColumns] = {};
    HWY_ALIGN float line[kTileColumns];
    if (product_.bias != nullptr) std::copy_n(product_.bias + columns_.first, columns_.count, bias);
    for (Index i = 0; i < rows_.count; ++i) {
      const float* row = patches_ + (i - i % kPatchRows) * width_ + i % kPatchRows * kPatchColumns;
      for (Index j = 0; j < width_; j += kLanes) {
        const float* sums = row + j / kPatchColumns * kPatch + j % kPatchColumns;
        storage::store(storage::load(sums) + storage::load(bias + j), line + j);
      }
      const Index offset = (rows_.first + i) * product_.right.width() + columns_.first;
      storage::narrow(line, columns_.count, result.type,
                      static_cast<std::byte*>(result.data) + offset * size_of(result.type));
    }
  }

  const MatrixProduct& product_;
  Range rows_;
  Range columns_;
  Index width_;
  float* right_;
  float* patches_;
  float* left_;
};

void multiply_tiles(const MatrixProduct& product, const Threads& all) {
  const Index height = product.left.height();
  const Index width = product.right.width();
  if (height == 0 || width == 0) return;
  constexpr Index kTermsPerThread = Index{1} << 20;
  const Threads threads =
      all.at_most(std::max<Index>(height, kPatchRows) * width *
                  std::min(product.left.width(), kTermsPerThread) / kTermsPerThread);
  // Tiles do not change the order of any sum, so they may follow the thread count.
  Index down = divide_up(height, kTileRows);
  Index across = divide_up(width, kTileColumns);
  while (down * across < 4 * threads.count() && down * across % threads.count() != 0) {
    ++(height / down > width / across ? down : across);
  }
  const Index rows = round_up(divide_up(height, down), kPatchRows);
  const Index columns = round_up(divide_up(width, across), kPatchColumns);
  across = divide_up(width, columns);
  std::vector<Buffer<float>> scratch(threads.count());
  threads.for_each(divide_up(height, rows) * across, [&](Index task, int worker) {
    Buffer<float>& own = scratch[worker];
    if (own.data() == nullptr) own = Buffer<float>(Tile::scratch_size(rows, columns));
    const Index row = task / across * rows;
    const Index column = task % across * columns;
    Tile(product, {row, std::min(rows, height - row)}, {column, std::min(columns, width - column)},
         own.data())
        .compute();
  });
}

void sum_columns(const Rows& rows, Range columns, float* sums) {
  HWY_ALIGN float line[kTileColumns];
  double totals[kTileColumns] = {};
  for (Index row = 0; row < rows.count; ++row) {
    read_row(rows, row, columns, columns.count, line);
    for (Index j = 0; j < columns.count; ++j) totals[j] += line[j];
  }
  std::copy_n(totals, columns.count, sums + columns.first);
}

void sum_tiles(const Rows& rows, float* sums, const Threads& threads) {
  threads.for_each(divide_up(rows.columns, kTileColumns), [&](Index task, int) {
    const Index first = task * kTileColumns;
    sum_columns(rows, {first, std::min(kTileColumns, rows.columns - first)}, sums);
  });
}

}  // namespace assay::density::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::density::cpu {

HWY_EXPORT(multiply_tiles);
HWY_EXPORT(sum_tiles);

void multiply(const MatrixProduct& product, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(multiply_tiles)(product, threads);
}

void sum_rows(const Rows& rows, float* sums, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(sum_tiles)(rows, sums, threads);
}

}  // namespace assay::density::cpu
#endif
