#pragma once

#include "ple/cuda/rows.h"

// The kernels that look back along a sequence.
namespace assay::ple::cuda {

// U and Z: stored, or with `factors` made again from each token's value. Before its first token, a
// sequence's Z is its history.
struct SourceViews {
  View gated_in;
  View normed_in;
  View value;
  View factors;  // float32
  GainRows gains;
  View history;
  Index history_rows;
};

// One quad of one stream, along the tokens.
template <Layout kLayout>
class Lane {
 public:
  ASSAY_ANYWHERE Lane(const Rows<kLayout>& rows, const SourceViews& source, Index index)
      : rows(rows),
        quad(index % rows.quads()),
        stream(index / rows.quads()),
        source_(source),
        gains_(source.factors.present ? source.gains.load(rows, stream, quad) : Quad{}) {}

  [[nodiscard]] ASSAY_ANYWHERE Quad load(const View& x, Index token) const {
    return rows.load(x, x.offset(token, stream), quad);
  }
  ASSAY_ANYWHERE void store(const Quad& values, const View& x, Index token) const {
    rows.store(values, x, x.offset(token, stream), quad);
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad unrounded(Index token) const {
    return scaled(rows.load(source_.value, source_.value.offset(token), quad), factors(token)[0]);
  }
  [[nodiscard]] ASSAY_ANYWHERE Quad z_from(const Quad& unrounded, Index token) const {
    return rows.rounded(normed(unrounded, factors(token)[1], gains_));
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad u(Index token) const {
    return source_.factors.present ? rows.rounded(unrounded(token)) : load(source_.gated_in, token);
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad z(const Batch::Sequence& sequence, Index position) const {
    if (position < 0) {
      if (!source_.history.present) return {};
      return rows.load(source_.history,
                       history_offset(sequence.slot, source_.history_rows + position), quad);
    }
    const Index token = sequence.first + position;
    return source_.factors.present ? z_from(unrounded(token), token)
                                   : load(source_.normed_in, token);
  }

  [[nodiscard]] ASSAY_ANYWHERE Index history_offset(Index slot, Index row) const {
    return source_.history.offset(slot) + (row * rows.streams + stream) * rows.width;
  }

  const Rows<kLayout>& rows;
  Index quad;
  Index stream;

 private:
  [[nodiscard]] ASSAY_ANYWHERE const float* factors(Index token) const {
    return static_cast<const float*>(source_.factors.data) + source_.factors.offset(token, stream);
  }

  const SourceViews& source_;
  Quad gains_;
};

struct ConvViews {
  SourceViews source;
  Batch batch;
  View weight;
  Index taps;
  Index dilation;
  View residual;
  View residual_out;
  View normed_out;
};

// A block takes some lanes through a run of tokens. Those lie a dilation apart, so that each has
// all but one of its taps from the one before.
template <Layout kLayout>
struct Convolve : ConvViews {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksAtOnce = 4;
  static constexpr int kLongRun = 8;
  static constexpr int kUsualTaps = 4;
  using Shared = gpu::NothingShared;

  Rows<kLayout> rows;
  Index run;  // its tokens

  [[nodiscard]] ASSAY_ANYWHERE Index blocks_of_a_run() const {
    return (rows.streams * rows.quads() + kThreads - 1) / kThreads;
  }

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& /*shared*/) const {
    // The last tokens come first, since the gate has left them in the cache.
    const Index which = count_runs() - 1 - block.index / blocks_of_a_run();
    const Index first = which / dilation * run * dilation + which % dilation;
    block.each([&](int thread) {
      const Index index = block.index % blocks_of_a_run() * kThreads + thread;
      if (index >= rows.streams * rows.quads() || first >= batch.tokens) return;
      const Lane<kLayout> lane(rows, source, index);
      if constexpr (Rows<kLayout>::kAligned) {
        if (slides_from(first)) return slide(lane, first);
      }
      const Index end = gpu::smaller(first + run * dilation, batch.tokens);
      for (Index token = first; token < end; token += dilation) convolve_one(lane, token);
    });
  }

  [[nodiscard]] ASSAY_ANYWHERE Index count_runs() const {
    return (batch.tokens + run * dilation - 1) / (run * dilation) * dilation;
  }

  [[nodiscard]] ASSAY_ANYWHERE bool slides_from(Index first) const {
    if (taps != kUsualTaps || run != kLongRun || !source.factors.present) return false;
    const Batch::Sequence sequence = batch.of_token(first);
    return sequence.sound && first + (kLongRun - 1) * dilation < sequence.end;
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad before(const Lane<kLayout>& lane, Index token) const {
    return residual.present ? lane.load(residual, token) : Quad{};
  }

  ASSAY_ANYWHERE void finish(const Lane<kLayout>& lane, Index token, const Quad& before,
                             const Quad& u, const Quad& y, const Quad& z) const {
    if (normed_out.present) lane.store(z, normed_out, token);
    lane.store(
        Quad::of([&](int i) { return before.at[i] + (u.at[i] + y.at[i] / (1 + expf(-y.at[i]))); }),
        residual_out, token);
  }

  ASSAY_ANYWHERE void convolve_one(const Lane<kLayout>& lane, Index token) const {
    const Batch::Sequence sequence = batch.of_token(token);
    const Quad old = before(lane, token);
    Quad y = Quad::of([&](int) { return sequence.sound ? 0 : NAN; });
    Quad z = y;
    for (Index j = 0; j < taps && sequence.sound; ++j) {
      z = lane.z(sequence, token - sequence.first - (taps - 1 - j) * dilation);
      y = Quad::of([&](int i) {
        const Index column = gpu::smaller(4 * lane.quad + i, rows.width - 1);
        return fmaf(weight.number((lane.stream * rows.width + column) * taps + j), z.at[i],
                    y.at[i]);
      });
    }
    finish(lane, token, old, lane.u(token), y, z);
  }

  // The same sums for a whole run within one sequence, with the weights and the taps in registers.
  ASSAY_ANYWHERE void slide(const Lane<kLayout>& lane, Index first) const {
    constexpr int kAhead = 4;  // tokens whose rows are asked for together
    const Batch::Sequence sequence = batch.of_token(first);
    Quad weights[4];  // by column
    ASSAY_UNROLL for (int i = 0; i < 4; ++i) {
      weights[i] =
          rows.load_parameter(weight, lane.stream * rows.width * kUsualTaps, 4 * lane.quad + i);
    }
    Quad z[kUsualTaps];
    ASSAY_UNROLL for (int j = 1; j < kUsualTaps; ++j) {
      z[j] = lane.z(sequence, first - sequence.first - (kUsualTaps - j) * dilation);
    }
    for (Index start = first; start < first + kLongRun * dilation; start += kAhead * dilation) {
      Quad old[kAhead];
      Quad u[kAhead];
      ASSAY_UNROLL for (int n = 0; n < kAhead; ++n) {
        old[n] = before(lane, start + n * dilation);
        u[n] = lane.unrounded(start + n * dilation);
      }
      ASSAY_UNROLL for (int n = 0; n < kAhead; ++n) {
        ASSAY_UNROLL for (int j = 1; j < kUsualTaps; ++j) z[j - 1] = z[j];
        z[kUsualTaps - 1] = lane.z_from(u[n], start + n * dilation);
        const Quad y = Quad::of([&](int i) {
          return add_products(weights[i], Quad::of([&](int j) { return z[j].at[i]; }), 0);
        });
        finish(lane, start + n * dilation, old[n], rows.rounded(u[n]), y, z[kUsualTaps - 1]);
      }
    }
  }
};

// For each lane of each sequence. Rows move towards the oldest, so in place is safe.
template <Layout kLayout>
struct ShiftHistory {
  static constexpr int kAtOnce = Rows<kLayout>::kAligned ? 9 : 1;

  Rows<kLayout> rows;
  SourceViews source;
  Batch batch;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index lanes = rows.streams * rows.quads();
    const Lane<kLayout> lane(rows, source, index % lanes);
    const Batch::Sequence sequence = batch.at(index / lanes);
    if (!sequence.sound || sequence.accepted == 0) return;
    for (Index first = 0; first < source.history_rows; first += kAtOnce) {
      Quad z[kAtOnce];
      ASSAY_UNROLL for (int n = 0; n < kAtOnce; ++n) {
        const Index row = gpu::smaller(first + n, source.history_rows - 1);
        z[n] = lane.z(sequence, sequence.accepted - source.history_rows + row);
      }
      ASSAY_UNROLL for (int n = 0; n < kAtOnce; ++n) {
        if (first + n < source.history_rows)
          rows.store(z[n], source.history, lane.history_offset(sequence.slot, first + n),
                     lane.quad);
      }
    }
  }
};

}  // namespace assay::ple::cuda
