#pragma once

#include "density/cuda/tile.h"

namespace assay::density::cuda {

// With kFused, `a` holds the controls, `grad_a` their gradient, and `grad_c` is absent.
template <int kN, bool kFused>
struct Backward {
  static constexpr int kThreads = kTileThreads;
  static constexpr int kControls = Channel<kN>::kControls;
  using Shared = TileMemory<kN>;

  Chains chains;
  View a;
  View carry;
  View states;
  View grad_states;
  View grad_carry_out;
  View grad_a;
  View grad_c;
  View grad_carry;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Tile<kN> first(chains, block.index, 0);
    block.each([&](int slot) {
      if (slot >= first.slots) return;
      shared.carry[slot].matrix = grad_carry_out.present
                                      ? start_of(chains, first, grad_carry_out, slot)
                                      : Matrix<kN>::diagonal(0);
    });
    for (Index tiles = (chains.steps + kTileSteps - 1) / kTileSteps; tiles > 0; --tiles) {
      const Tile<kN> tile(chains, block.index, (tiles - 1) * kTileSteps);
      fetch(block, tile, shared);
      // Each Λ takes the place of its state's gradient. The carry is what it passes to the step
      // before, and is used at every step as a later call would use it.
      block.in_one_warp(2 * tile.steps, [&](int turn, int lane) {
        const int slot = lane / kN;
        const int row = lane % kN;
        if (slot >= tile.slots) return;
        const int cell = (tile.steps - 1 - turn / 2) * kTileSlots + slot;
        Matrix<kN>& passed = shared.carry[slot].matrix;
        Matrix<kN>& lambda = shared.x[cell].matrix;
        if (turn % 2 == 1)
          return store_row(sandwich_row<true>(shared.a[cell].matrix, lambda, row), passed.at[row]);
        store_row(row_of(passed, row, chains.hermitian) + row_of(lambda, row), lambda.at[row]);
      });
      block.each([&](int cell) {
        if (tile.has(cell)) finish(tile, cell, shared);
      });
      if constexpr (!kFused) {
        block.each([&](int thread) {
          tile.template move<true>(grad_a, shared.a, thread);
          tile.template move<true>(grad_c, shared.x, thread);
        });
      }
    }
    block.each([&](int slot) {
      if (slot < first.slots && grad_carry.present)
        used(chains, shared.carry[slot].matrix)
            .store(grad_carry, first.carry_offset(grad_carry, slot));
    });
  }

  [[nodiscard]] ASSAY_ANYWHERE Channel<kN> channel(const Tile<kN>& tile, int cell) const {
    return {a, tile.offset(a, cell, kControls), chains.purity_floor};
  }

  template <typename Block>
  ASSAY_ANYWHERE void fetch(const Block& block, const Tile<kN>& tile, Shared& shared) const {
    block.each([&](int thread) {
      if constexpr (!kFused) tile.template move<false>(a, shared.a, thread);
      tile.template move<false>(grad_states, shared.x, thread);
    });
    block.each([&](int cell) {
      if (!tile.has(cell)) return;
      if constexpr (kFused) shared.a[cell].matrix = channel(tile, cell).a();
      Matrix<kN>& gradient = shared.x[cell].matrix;
      if (chains.hermitian) gradient = gradient.hermitian_part();
    });
  }

  ASSAY_ANYWHERE void finish(const Tile<kN>& tile, int cell, Shared& shared) const {
    const bool at_start = tile.first_step == 0 && cell < kTileSlots;
    const Matrix<kN> before =
        at_start ? start_of(chains, tile, carry, cell)
                 : Matrix<kN>::load(states, tile.offset(states, cell) - states.strides[1]);
    Matrix<kN>& lambda = shared.x[cell].matrix;
    Matrix<kN>& step = shared.a[cell].matrix;  // and then its gradient
    if (kFused || chains.hermitian) {
      step = lambda * (step * (before + before.adjoint()));
    } else {
      step = lambda * (step * before.adjoint()) + lambda.adjoint() * (step * before);
    }
    if constexpr (kFused)
      channel(tile, cell).backward(step, lambda, grad_a, tile.offset(grad_a, cell, kControls));
  }
};

}  // namespace assay::density::cuda
