// Register tiles for matrix products. A ragged end is a whole vector with its other lanes masked,
// and only a column shorter than one vector is taken a number at a time.

#if defined(ASSAY_MSRM_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_MSRM_TILES_INL_H
#undef ASSAY_MSRM_TILES_INL_H
#else
#define ASSAY_MSRM_TILES_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "msrm/cpu/columns.h"

HWY_BEFORE_NAMESPACE();
namespace assay::msrm::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::ScalableTag<double>;
using Narrow = hn::CappedTag<double, 1>;

// The data comes from memory in columns too short for the hardware to get ahead of.
inline constexpr Index kAhead = 8;

// to = from + scale a b, on the first `kept` lanes of each vector.
template <int kVectors, int kColumns, bool kStreaming = false, typename Tag>
HWY_INLINE void add_tile(Tag d, double scale, Columns<const double> a, Strided b,
                         Columns<const double> from, Columns<double> to, Index depth, Index kept) {
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  hn::Vec<Tag> sums[kVectors][kColumns];
  for (auto& row : sums) {
    for (auto& sum : row) sum = hn::Zero(d);
  }
  for (Index l = 0; l < depth; ++l) {
    hn::Vec<Tag> left[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      left[v] = hn::LoadU(d, a.at(v * lanes, l).data);
      if constexpr (kStreaming) hwy::Prefetch(a.at(v * lanes, l + kAhead).data);
    }
    for (int j = 0; j < kColumns; ++j) {
      const auto right = hn::Set(d, *b.at(l, j).data);
      for (int v = 0; v < kVectors; ++v) sums[v][j] = hn::MulAdd(left[v], right, sums[v][j]);
    }
  }
  for (int j = 0; j < kColumns; ++j) {
    for (int v = 0; v < kVectors; ++v) {
      hwy::Prefetch(from.at(v * lanes, j + kAhead).data);
      const auto sum =
          kept < lanes ? hn::IfThenElseZero(hn::FirstN(d, kept), sums[v][j]) : sums[v][j];
      hn::StoreU(hn::MulAdd(hn::Set(d, scale), sum, hn::LoadU(d, from.at(v * lanes, j).data)), d,
                 to.at(v * lanes, j).data);
    }
  }
}

template <int kColumns, bool kStreaming = false, typename Tag>
void add_columns(Tag d, double scale, Columns<const double> a, Strided b,
                 Columns<const double> from, Columns<double> to, Index rows, Index depth) {
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  Index i = rows % lanes;
  if (i > 0) add_tile<1, kColumns, kStreaming>(d, scale, a, b, from, to, depth, i);
  for (; i + kTileVectors * lanes <= rows; i += kTileVectors * lanes) {
    add_tile<kTileVectors, kColumns, kStreaming>(d, scale, a.at(i, 0), b, from.at(i, 0),
                                                 to.at(i, 0), depth, lanes);
  }
  if (rows - i == 2 * lanes)
    add_tile<2, kColumns, kStreaming>(d, scale, a.at(i, 0), b, from.at(i, 0), to.at(i, 0), depth,
                                      lanes);
  if (rows - i == lanes)
    add_tile<1, kColumns, kStreaming>(d, scale, a.at(i, 0), b, from.at(i, 0), to.at(i, 0), depth,
                                      lanes);
}

template <bool kStreaming = false, int kColumns = kTileColumns>
void add_strip(double scale, Columns<const double> a, Strided b, Columns<const double> from,
               Columns<double> to, Index rows, Index columns, Index depth) {
  if constexpr (kColumns > 1) {
    if (columns < kColumns)
      return add_strip<kStreaming, kColumns - 1>(scale, a, b, from, to, rows, columns, depth);
  }
  if (rows < static_cast<Index>(hn::Lanes(Wide())))
    return add_columns<kColumns>(Narrow(), scale, a, b, from, to, rows, depth);
  add_columns<kColumns, kStreaming>(Wide(), scale, a, b, from, to, rows, depth);
}

template <int kRows, int kColumns, typename Tag>
void dot_columns(Tag d, Columns<const double> a, Columns<const double> b, Columns<double> c,
                 Index length) {
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index ragged = length % lanes;
  hn::Vec<Tag> sums[kRows][kColumns];
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) {
      sums[i][j] = ragged == 0 ? hn::Zero(d)
                               : hn::IfThenElseZero(hn::FirstN(d, ragged),
                                                    hn::Mul(hn::LoadU(d, a.at(0, i).data),
                                                            hn::LoadU(d, b.at(0, j).data)));
    }
  }
  for (Index t = ragged; t < length; t += lanes) {
    hn::Vec<Tag> left[kRows];
    for (int i = 0; i < kRows; ++i) {
      left[i] = hn::LoadU(d, a.at(t, i).data);
      hwy::Prefetch(a.at(t, i + kAhead).data);
    }
    for (int j = 0; j < kColumns; ++j) {
      const auto right = hn::LoadU(d, b.at(t, j).data);
      for (int i = 0; i < kRows; ++i) sums[i][j] = hn::MulAdd(left[i], right, sums[i][j]);
    }
  }
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j)
      *c.at(i, j).data = hn::GetLane(hn::SumOfLanes(d, sums[i][j]));
  }
}

template <int kRows = kTileVectors, int kColumns = kTileColumns>
void dot_tile(Columns<const double> a, Columns<const double> b, Columns<double> c, Index rows,
              Index columns, Index length) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return dot_tile<kRows - 1, kColumns>(a, b, c, rows, columns, length);
  }
  if constexpr (kColumns > 1) {
    if (columns < kColumns) return dot_tile<kRows, kColumns - 1>(a, b, c, rows, columns, length);
  }
  if (length < static_cast<Index>(hn::Lanes(Wide())))
    return dot_columns<kRows, kColumns>(Narrow(), a, b, c, length);
  dot_columns<kRows, kColumns>(Wide(), a, b, c, length);
}

inline double sum_of_squares(const double* values, Index count) {
  constexpr Index kChains = 4;  // hides the latency of the additions
  const Wide d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  hn::Vec<Wide> sums[kChains] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  Index i = 0;
  for (; i + kChains * lanes <= count; i += kChains * lanes) {
    for (Index c = 0; c < kChains; ++c) {
      const auto value = hn::LoadU(d, values + i + c * lanes);
      sums[c] = hn::MulAdd(value, value, sums[c]);
    }
  }
  double total =
      hn::GetLane(hn::SumOfLanes(d, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
  for (; i < count; ++i) total += values[i] * values[i];
  return total;
}

}  // namespace assay::msrm::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
