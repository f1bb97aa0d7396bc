#pragma once

#include "ple/cuda/rows.h"

// The kernels that look back along a sequence.
namespace assay::ple::cuda {

// U and Z: stored, or with `factors` made again from each token's value. Before its first token, a
// sequence's Z is its history.
struct Source {
  Rows rows;
  View gated_in;
  View normed_in;
  View value;
  View factors;
  GainRows gains;
  View history;
  Index history_rows;

  [[nodiscard]] ASSAY_ANYWHERE Quad unrounded(Index token, Index stream, Index quad) const {
    return scaled(rows.load(value, value.offset(token), quad),
                  factors.number(factors.offset(token, stream)));
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad u(Index token, Index stream, Index quad) const {
    if (!factors.present) return rows.load(gated_in, gated_in.offset(token, stream), quad);
    return rows.rounded(unrounded(token, stream, quad));
  }

  [[nodiscard]] ASSAY_ANYWHERE Index history_offset(Index slot, Index row, Index stream) const {
    return history.offset(slot) + (row * rows.streams + stream) * rows.width;
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad z(const Batch::Sequence& sequence, Index position, Index stream,
                                      Index quad) const {
    if (position < 0) {
      if (!history.present) return {};
      return rows.load(history, history_offset(sequence.slot, history_rows + position, stream),
                       quad);
    }
    const Index token = sequence.first + position;
    if (!factors.present) return rows.load(normed_in, normed_in.offset(token, stream), quad);
    return rows.rounded(normed(unrounded(token, stream, quad),
                               factors.number(factors.offset(token, stream) + 1),
                               gains.load(rows, stream, quad)));
  }
};

// For each quad of each stream of each run of tokens, which share its weights in the cache.
struct ConvQuad {
  static constexpr Index kRun = 4;

  Source source;
  Batch batch;
  View weight;
  Index taps;
  Index dilation;
  View residual;
  View residual_out;
  View normed_out;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Rows& rows = source.rows;
    const Index quad = index % rows.quads();
    const Index stream = index / rows.quads() % rows.streams;
    const Index first = index / rows.quads() / rows.streams * kRun;
    for (Index token = first; token < gpu::smaller(first + kRun, batch.tokens); ++token) {
      const Batch::Sequence sequence = batch.of_token(token);
      Quad y = Quad::of([&](int) { return sequence.sound ? 0 : NAN; });
      Quad z = y;
      for (Index j = 0; j < taps && sequence.sound; ++j) {
        z = source.z(sequence, token - sequence.first - (taps - 1 - j) * dilation, stream, quad);
        y = Quad::of([&](int i) {
          const Index column = gpu::smaller(4 * quad + i, rows.width - 1);
          return fmaf(weight.number((stream * rows.width + column) * taps + j), z.at[i], y.at[i]);
        });
      }
      if (normed_out.present) rows.store(z, normed_out, normed_out.offset(token, stream), quad);
      const Quad u = source.u(token, stream, quad);
      const Quad before =
          residual.present ? rows.load(residual, residual.offset(token, stream), quad) : Quad{};
      const Quad after = Quad::of(
          [&](int i) { return before.at[i] + (u.at[i] + y.at[i] / (1 + expf(-y.at[i]))); });
      rows.store(after, residual_out, residual_out.offset(token, stream), quad);
    }
  }
};

// For each quad of each stream of each sequence. Rows move towards the oldest, so in place is safe.
struct ShiftHistory {
  Source source;
  Batch batch;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Rows& rows = source.rows;
    const Index quad = index % rows.quads();
    const Index stream = index / rows.quads() % rows.streams;
    const Batch::Sequence sequence = batch.at(index / rows.quads() / rows.streams);
    for (Index row = 0; row < source.history_rows && sequence.sound && sequence.accepted > 0;
         ++row) {
      rows.store(source.z(sequence, sequence.accepted - source.history_rows + row, stream, quad),
                 source.history, source.history_offset(sequence.slot, row, stream), quad);
    }
  }
};

}  // namespace assay::ple::cuda
