#pragma once

#include "density/cuda/channel.h"

// A thread for each chain would leave the GPU waiting on memory. So a block takes a few slots
// through time in tiles: all its threads fetch or build a tile's steps, one warp runs the
// recurrence with a lane for each row, and all of them finish and store the tile.
namespace assay::density::cuda {

inline constexpr int kTileSlots = 4;
inline constexpr int kTileSteps = 32;
inline constexpr int kTileThreads = kTileSlots * kTileSteps;

struct Chains {
  Index steps;
  Index slots;
  float purity_floor;
  bool hermitian;

  [[nodiscard]] ASSAY_ANYWHERE Index groups() const {
    return (slots + kTileSlots - 1) / kTileSlots;
  }
};

template <int kN>
struct TileMemory {
  // An odd number of complex values puts neighbouring threads' matrices in different banks.
  struct Cell {
    Matrix<kN> matrix;
    Complex padding[kN % 2 == 0 ? 1 : 2];
  };

  Cell a[kTileThreads];  // by step, then slot
  Cell x[kTileThreads];
  Cell carry[kTileSlots];
};

template <int kN>
struct Tile {
  using Cell = typename TileMemory<kN>::Cell;
  static constexpr int kFloats = Matrix<kN>::kFloats;

  ASSAY_ANYWHERE Tile(const Chains& chains, Index block, Index first)
      : b(block / chains.groups()),
        first_slot(block % chains.groups() * kTileSlots),
        first_step(first),
        slots(static_cast<int>(gpu::smaller<Index>(kTileSlots, chains.slots - first_slot))),
        steps(static_cast<int>(gpu::smaller<Index>(kTileSteps, chains.steps - first))) {}

  [[nodiscard]] ASSAY_ANYWHERE bool has(int cell) const {
    return cell / kTileSlots < steps && cell % kTileSlots < slots;
  }

  // In a tensor with `each` values for a slot.
  [[nodiscard]] ASSAY_ANYWHERE Index offset(const View& x, int cell, int each = kFloats) const {
    return x.offset(b, first_step + cell / kTileSlots) + (first_slot + cell % kTileSlots) * each;
  }
  [[nodiscard]] ASSAY_ANYWHERE Index carry_offset(const View& x, int slot) const {
    return x.offset(b) + (first_slot + slot) * kFloats;
  }

  // A step's floats are contiguous, and each thread takes one of them down the steps, so that it
  // needs a single address. An absent tensor reads as zero.
  template <bool kStore>
  ASSAY_ANYWHERE void move(const View& x, Cell* cells, int thread) const {
    constexpr int kRow = kTileSlots * kFloats;
    constexpr int kRowsAtOnce = kTileThreads / kRow;
    const int slot = thread % kRow / kFloats;
    const int first = thread / kRow;
    if (slot >= slots || first >= kRowsAtOnce) return;
    Index at = offset(x, first * kTileSlots + slot) + thread % kFloats;
    ASSAY_UNROLL_BY_8 for (int step = first; step < steps; step += kRowsAtOnce) {
      float& near = reinterpret_cast<float*>(&cells[step * kTileSlots + slot])[thread % kFloats];
      if constexpr (kStore) {
        static_cast<float*>(x.data)[at] = near;
      } else {
        near = x.present ? static_cast<const float*>(x.data)[at] : 0;
      }
      at += kRowsAtOnce * x.strides[1];
    }
  }

  Index b;
  Index first_slot;
  Index first_step;
  int slots;
  int steps;
};

template <int kN>
ASSAY_ANYWHERE Matrix<kN> used(const Chains& chains, const Matrix<kN>& m) {
  return chains.hermitian ? m.hermitian_part() : m;
}

template <int kN>
ASSAY_ANYWHERE Matrix<kN> start_of(const Chains& chains, const Tile<kN>& tile, const View& carry,
                                   int slot) {
  if (!carry.present) return Matrix<kN>::diagonal(1.0F / kN);
  return used(chains, Matrix<kN>::load(carry, tile.carry_offset(carry, slot)));
}

}  // namespace assay::density::cuda
