#pragma once

#include "ple/cuda/rows.h"

// The kernels that treat each token alone. What a later stage reads again is still in the cache.
namespace assay::ple::cuda {

inline constexpr int kMostExperts = 256;

struct ExpertViews {
  View rows;
  View slots;
  View weights;
  View shared;
  View shared_gate;
  Index row_count;
  int count;
};

struct GateViews {
  View key;
  View value;
  GainRows key_gains;
  GainRows query_gains;
  GainRows conv_gains;
  View mask;
  float epsilon;
};

// A block takes one token through whichever stages have their tensors: combine, write, and then
// norm or gate. Fused or not, it is the same code, and so gives the same bits.
struct Tokens {
  static constexpr int kThreads = 320;  // two quads each, at the model's width
  static constexpr int kBand = 32;      // streams whose weights are at hand at once
  struct Shared {
    Index rows[kMostExperts];  // negative if dropped
    float weights[kMostExperts];
    float shared_weight;
    float stream_weights[kBand];
  };

  Rows rows;
  ExpertViews experts;
  View block_in;
  View block_out;
  View residual;
  View logits;
  View residual_out;
  GainRows gains;
  float epsilon;
  GateViews gate;
  View gated;
  View normed_out;
  View gates;
  View factors;  // for `step`: each stream's gate, and the scale of its norm

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Index token = block.index;
    if (experts.slots.present) block.each([&](int thread) { list_experts(token, thread, shared); });
    if (block_out.present) {
      each_quad(block, [&](Index quad) {
        rows.store(combine(token, quad, shared), block_out, block_out.offset(token), quad);
      });
    }
    for (Index band = 0; band < rows.streams && residual_out.present; band += kBand)
      write(block, band, shared);
    const View& streams = residual_out.present ? residual_out : residual;
    for (Index stream = 0; stream < rows.streams; ++stream) {
      if (gains.gains.present) normalise(block, streams, stream);
      if (gate.key.present) apply_gate(block, streams, stream);
    }
  }

  template <typename Block, typename Work>
  ASSAY_ANYWHERE void each_quad(const Block& block, const Work& work) const {
    block.each([&](int thread) {
      for (Index quad = thread; quad < rows.quads(); quad += kThreads) work(quad);
    });
  }

  // add(quad, sum) gives the sum with that quad in it.
  template <typename Sum, typename Block, typename Add>
  [[nodiscard]] ASSAY_ANYWHERE Sum sum_quads(const Block& block, const Add& add) const {
    return block.sum([&](int thread) {
      Sum sum{};
      for (Index quad = thread; quad < rows.quads(); quad += kThreads) sum = add(quad, sum);
      return sum;
    });
  }

  // A slot past the rows makes the token's block NaN.
  ASSAY_ANYWHERE void list_experts(Index token, int k, Shared& shared) const {
    if (k == kThreads - 1 && experts.shared.present)
      shared.shared_weight = sigmoid(experts.shared_gate.number(experts.shared_gate.offset(token)));
    if (k >= experts.count) return;
    const Index slot = experts.slots.whole(token, k);
    shared.rows[k] = slot < experts.row_count ? slot : -1;
    shared.weights[k] = slot < 0 ? 0
                        : slot < experts.row_count
                            ? experts.weights.number(experts.weights.offset(token, k))
                            : NAN;
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad combine(Index token, Index quad, const Shared& shared) const {
    if (!experts.slots.present) return rows.load(block_in, block_in.offset(token), quad);
    Quad sum{};
    for (int k = 0; k < experts.count; ++k) {
      const Quad row = shared.rows[k] < 0
                           ? Quad{}
                           : rows.load(experts.rows, experts.rows.offset(shared.rows[k]), quad);
      sum = Quad::of([&](int i) { return fmaf(shared.weights[k], row.at[i], sum.at[i]); });
    }
    if (!experts.shared.present) return rows.rounded(sum);
    const Quad row = rows.load(experts.shared, experts.shared.offset(token), quad);
    return rows.rounded(
        Quad::of([&](int i) { return sum.at[i] + shared.shared_weight * row.at[i]; }));
  }

  template <typename Block>
  ASSAY_ANYWHERE void write(const Block& block, Index band, Shared& shared) const {
    const Index token = block.index;
    const Index count = gpu::smaller<Index>(kBand, rows.streams - band);
    block.each([&](int i) {
      if (i < count)
        shared.stream_weights[i] = 2 * sigmoid(logits.number(logits.offset(token, band + i)) /
                                               static_cast<double>(rows.streams));
    });
    each_quad(block, [&](Index quad) {
      const Quad added = combine(token, quad, shared);
      for (Index c = 0; c < count; ++c) {
        const Quad before = rows.load(residual, residual.offset(token, band + c), quad);
        const Quad after = Quad::of(
            [&](int i) { return fmaf(shared.stream_weights[c], added.at[i], before.at[i]); });
        rows.store(after, residual_out, residual_out.offset(token, band + c), quad);
      }
    });
  }

  template <typename Block>
  ASSAY_ANYWHERE void normalise(const Block& block, const View& streams, Index stream) const {
    const auto x = [&](Index quad) {
      return rows.load(streams, streams.offset(block.index, stream), quad);
    };
    const auto squares = sum_quads<float>(
        block, [&](Index quad, float sum) { return add_products(x(quad), x(quad), sum); });
    const float scale = inverse_rms(squares, rows.width, epsilon);
    each_quad(block, [&](Index quad) {
      rows.store(normed(x(quad), scale, gains.load(rows, stream, quad)), normed_out,
                 normed_out.offset(block.index, stream), quad);
    });
  }

  template <typename Block>
  [[nodiscard]] ASSAY_ANYWHERE float find_gate(const Block& block, const View& streams,
                                               Index stream) const {
    const auto key = [&](Index quad) {
      return rows.load(gate.key, gate.key.offset(block.index, stream), quad);
    };
    const auto query = [&](Index quad) {
      return rows.load(streams, streams.offset(block.index, stream), quad);
    };
    const auto squares = sum_quads<gpu::Sums<2>>(block, [&](Index quad, gpu::Sums<2> sum) {
      return gpu::Sums<2>{{add_products(key(quad), key(quad), sum[0]),
                           add_products(query(quad), query(quad), sum[1])}};
    });
    const float key_scale = inverse_rms(squares[0], rows.width, gate.epsilon);
    const float query_scale = inverse_rms(squares[1], rows.width, gate.epsilon);
    const auto dot = sum_quads<float>(block, [&](Index quad, float sum) {
      return add_products(
          normed(key(quad), key_scale, gate.key_gains.load(rows, stream, quad)),
          normed(query(quad), query_scale, gate.query_gains.load(rows, stream, quad)), sum);
    });
    const double p = dot / sqrt(static_cast<double>(rows.width));
    return sigmoid(p == 0 ? 0 : copysign(sqrt(gpu::larger(fabs(p), 1e-6)), p));
  }

  template <typename Block>
  ASSAY_ANYWHERE void apply_gate(const Block& block, const View& streams, Index stream) const {
    const Index token = block.index;
    const bool masked = gate.mask.present && gate.mask.whole(token) == 0;
    const float g = masked ? 0 : find_gate(block, streams, stream);
    const auto u = [&](Index quad) {
      return scaled(rows.load(gate.value, gate.value.offset(token), quad), g);
    };
    const auto squares = sum_quads<float>(
        block, [&](Index quad, float sum) { return add_products(u(quad), u(quad), sum); });
    const float scale = masked ? 0 : inverse_rms(squares, rows.width, gate.epsilon);
    each_quad(block, [&](Index quad) {
      if (quad == 0 && gates.present) gates.set_number(gates.offset(token, stream), g);
      if (quad == 0 && factors.present) {
        factors.set_number(factors.offset(token, stream), g);
        factors.set_number(factors.offset(token, stream) + 1, scale);
      }
      if (gated.present) rows.store(u(quad), gated, gated.offset(token, stream), quad);
      if (normed_out.present)
        rows.store(normed(u(quad), scale, gate.conv_gains.load(rows, stream, quad)), normed_out,
                   normed_out.offset(token, stream), quad);
    });
  }
};

// For each quad of each token.
struct MixQuad {
  Rows rows;
  View logits;
  View normed_in;
  View mixed;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index token = index / rows.quads();
    const Index quad = index % rows.quads();
    Quad sum{};
    for (Index c = 0; c < rows.streams; ++c) {
      const Quad logit = rows.load(logits, logits.offset(token, c), quad);
      const Quad value = rows.load(normed_in, normed_in.offset(token, c), quad);
      sum = Quad::of(
          [&](int i) { return fmaf(1 / (1 + expf(-logit.at[i])), value.at[i], sum.at[i]); });
    }
    rows.store(Quad::of([&](int i) { return sum.at[i] / static_cast<float>(rows.streams); }), mixed,
               mixed.offset(token), quad);
  }
};

}  // namespace assay::ple::cuda
