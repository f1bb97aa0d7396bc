#pragma once

#include "density/cuda/tile.h"

namespace assay::density::cuda {

// With kFused, `a` holds the controls and `c` is absent.
template <int kN, bool kFused>
struct Forward {
  static constexpr int kThreads = kTileThreads;
  using Shared = TileMemory<kN>;

  Chains chains;
  View a;
  View c;
  View carry;
  View states;
  View carry_out;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Tile<kN> first(chains, block.index, 0);
    block.each([&](int slot) {
      if (slot < first.slots) shared.carry[slot].matrix = start_of(chains, first, carry, slot);
    });
    for (Index step = 0; step < chains.steps; step += kTileSteps) {
      const Tile<kN> tile(chains, block.index, step);
      fetch(block, tile, shared);
      // Each state takes the place of its C, and is used as a later call would use it as a carry.
      block.in_one_warp(tile.steps, [&](int t, int lane) {
        const int slot = lane / kN;
        if (slot >= tile.slots) return;
        const int cell = t * kTileSlots + slot;
        const auto& before = t == 0 ? shared.carry[slot] : shared.x[cell - kTileSlots];
        Matrix<kN>& state = shared.x[cell].matrix;
        const int row = lane % kN;
        store_row(sandwich_row<false>(shared.a[cell].matrix, used(chains, before.matrix), row) +
                      row_of(state, row),
                  state.at[row]);
      });
      block.each([&](int cell) {
        if (!tile.has(cell)) return;
        if (chains.hermitian) shared.x[cell].matrix = shared.x[cell].matrix.hermitian_part();
        if (cell / kTileSlots == tile.steps - 1)
          shared.carry[cell % kTileSlots].matrix = shared.x[cell].matrix;
      });
      block.each([&](int thread) { tile.template move<true>(states, shared.x, thread); });
    }
    block.each([&](int slot) {
      if (slot < first.slots && carry_out.present)
        shared.carry[slot].matrix.store(carry_out, first.carry_offset(carry_out, slot));
    });
  }

  template <typename Block>
  ASSAY_ANYWHERE void fetch(const Block& block, const Tile<kN>& tile, Shared& shared) const {
    if constexpr (!kFused) {
      block.each([&](int thread) {
        tile.template move<false>(a, shared.a, thread);
        tile.template move<false>(c, shared.x, thread);
      });
    }
    block.each([&](int cell) {
      if (!tile.has(cell)) return;
      if constexpr (kFused) {
        const Channel<kN> channel(a, tile.offset(a, cell, Channel<kN>::kControls),
                                  chains.purity_floor);
        shared.a[cell].matrix = channel.a();
        shared.x[cell].matrix = channel.c();
      } else if (chains.hermitian) {
        shared.x[cell].matrix = shared.x[cell].matrix.hermitian_part();
      }
    });
  }
};

}  // namespace assay::density::cuda
