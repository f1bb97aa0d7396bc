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

struct TokenViews {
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
};

// A block takes one token through whichever stages have their tensors: combine, write, and then
// norm or gate. Fused or not, it is the same code, and so gives the same bits.
template <Layout kLayout>
struct Tokens : TokenViews {
  static constexpr int kThreads = 320;  // two quads each, at the model's width
  static constexpr int kBlocksAtOnce = 2;
  // The streams, and the experts, whose rows a thread asks for together.
  static constexpr int kBand = Rows<kLayout>::kAligned ? 4 : 1;
  static constexpr int kExpertsAtOnce = Rows<kLayout>::kAligned ? 5 : 1;
  static_assert(kMostExperts + kBand < kThreads);

  struct Shared {
    Index rows[kMostExperts];  // negative if dropped
    float weights[kMostExperts];
    float shared_weight;
    float stream_weights[kBand];
    float gates[kBand];
    float scales[kBand];
  };

  Rows<kLayout> rows;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& shared) const {
    const Index token = block.index;
    const View& streams = residual_out.present ? residual_out : residual;
    for (Index band = 0; band == 0 || band < rows.streams; band += kBand) {
      block.each([&](int thread) {
        if (band == 0 && experts.slots.present) list_experts(token, thread, shared);
        if (residual_out.present) weigh_streams(token, band, thread - kMostExperts, shared);
      });
      if (band == 0 && block_out.present) {
        each_quad(block, [&](Index quad) {
          rows.store(combine(token, quad, shared), block_out, block_out.offset(token), quad);
        });
      }
      if (residual_out.present) write(block, band, shared);
      if (gains.gains.present) normalise(block, streams, band, shared);
      if (gate.key.present) apply_gate(block, streams, band, shared);
    }
  }

  template <typename Block, typename Work>
  ASSAY_ANYWHERE void each_quad(const Block& block, const Work& work) const {
    block.each([&](int thread) {
      for (Index quad = thread; quad < rows.quads(); quad += kThreads) work(quad);
    });
  }

  // add(quad, sums) adds that quad's terms.
  template <int kCount, typename Block, typename Add>
  [[nodiscard]] ASSAY_ANYWHERE gpu::Sums<kCount> sum_quads(const Block& block,
                                                           const Add& add) const {
    return block.sum([&](int thread) {
      gpu::Sums<kCount> sums{};
      for (Index quad = thread; quad < rows.quads(); quad += kThreads) add(quad, sums);
      return sums;
    });
  }

  // Past the last stream, a band repeats it.
  [[nodiscard]] ASSAY_ANYWHERE Index stream_of(Index band, int c) const {
    return gpu::smaller(band + c, rows.streams - 1);
  }

  struct Band {
    Quad of[kBand];
  };

  [[nodiscard]] ASSAY_ANYWHERE Band load_band(const View& x, Index token, Index band,
                                              Index quad) const {
    Band loaded;
    ASSAY_UNROLL for (int c = 0; c < kBand; ++c) {
      loaded.of[c] = rows.load(x, x.offset(token, stream_of(band, c)), quad);
    }
    return loaded;
  }

  template <typename Value>
  ASSAY_ANYWHERE void store_band(const View& x, Index token, Index band, Index quad,
                                 const Value& value) const {
    Band made;
    ASSAY_UNROLL for (int c = 0; c < kBand; ++c) made.of[c] = value(c);
    ASSAY_UNROLL for (int c = 0; c < kBand; ++c) {
      if (band + c < rows.streams) rows.store(made.of[c], x, x.offset(token, band + c), quad);
    }
  }

  // A slot past the rows makes the token's block NaN.
  ASSAY_ANYWHERE void list_experts(Index token, int k, Shared& shared) const {
    if (k == kThreads - 1 && experts.shared.present)
      shared.shared_weight = sigmoid(experts.shared_gate.number(experts.shared_gate.offset(token)));
    if (k >= experts.count) return;
    const Index slot = experts.slots.whole(token, k);
    const float weight = experts.weights.number(experts.weights.offset(token, k));
    shared.rows[k] = slot < experts.row_count ? slot : -1;
    shared.weights[k] = slot < 0 ? 0 : slot < experts.row_count ? weight : NAN;
  }

  ASSAY_ANYWHERE void weigh_streams(Index token, Index band, int c, Shared& shared) const {
    if (c < 0 || c >= kBand) return;
    const double logit = logits.number(logits.offset(token, stream_of(band, c)));
    shared.stream_weights[c] = 2 * sigmoid(logit / static_cast<double>(rows.streams));
  }

  [[nodiscard]] ASSAY_ANYWHERE Quad combine(Index token, Index quad, const Shared& shared) const {
    if (!experts.slots.present) return rows.load(block_in, block_in.offset(token), quad);
    const Quad common = experts.shared.present
                            ? rows.load(experts.shared, experts.shared.offset(token), quad)
                            : Quad{};
    Quad sum{};
    for (int first = 0; first < experts.count; first += kExpertsAtOnce) {
      Quad loaded[kExpertsAtOnce];
      ASSAY_UNROLL for (int k = 0; k < kExpertsAtOnce; ++k) {
        const Index row = first + k < experts.count ? shared.rows[first + k] : -1;
        loaded[k] = row < 0 ? Quad{} : rows.load(experts.rows, experts.rows.offset(row), quad);
      }
      ASSAY_UNROLL for (int k = 0; k < kExpertsAtOnce; ++k) {
        if (first + k >= experts.count) break;
        sum = Quad::of(
            [&](int i) { return fmaf(shared.weights[first + k], loaded[k].at[i], sum.at[i]); });
      }
    }
    if (!experts.shared.present) return rows.rounded(sum);
    return rows.rounded(
        Quad::of([&](int i) { return sum.at[i] + shared.shared_weight * common.at[i]; }));
  }

  template <typename Block>
  ASSAY_ANYWHERE void write(const Block& block, Index band, const Shared& shared) const {
    each_quad(block, [&](Index quad) {
      const Band before = load_band(residual, block.index, band, quad);
      const Quad added = combine(block.index, quad, shared);
      store_band(residual_out, block.index, band, quad, [&](int c) {
        return Quad::of(
            [&](int i) { return fmaf(shared.stream_weights[c], added.at[i], before.of[c].at[i]); });
      });
    });
  }

  template <typename Block>
  ASSAY_ANYWHERE void normalise(const Block& block, const View& streams, Index band,
                                Shared& shared) const {
    const auto squares = sum_quads<kBand>(block, [&](Index quad, gpu::Sums<kBand>& sums) {
      const Band x = load_band(streams, block.index, band, quad);
      ASSAY_UNROLL for (int c = 0; c < kBand; ++c) sums[c] =
          add_products(x.of[c], x.of[c], sums[c]);
    });
    block.each([&](int c) {
      if (c < kBand)
        shared.scales[c] = static_cast<float>(inverse_rms(squares.pick(c), rows.width, epsilon));
    });
    each_quad(block, [&](Index quad) {
      const Band x = load_band(streams, block.index, band, quad);
      store_band(normed_out, block.index, band, quad, [&](int c) {
        return normed(x.of[c], shared.scales[c], gains.load(rows, stream_of(band, c), quad));
      });
    });
  }

  // Each stream's squared key, squared query and their product, and then the squared value. The
  // norms' scales come out of these sums, so one pass serves.
  using GateSums = gpu::Sums<3 * kBand + 1>;

  ASSAY_ANYWHERE void add_gate_terms(const View& streams, Index token, Index band, Index quad,
                                     GateSums& sums) const {
    const Band keys = load_band(gate.key, token, band, quad);
    const Band queries = load_band(streams, token, band, quad);
    const Quad value = rows.load(gate.value, gate.value.offset(token), quad);
    ASSAY_UNROLL for (int c = 0; c < kBand; ++c) {
      const Index stream = stream_of(band, c);
      sums[3 * c] = add_products(keys.of[c], keys.of[c], sums[3 * c]);
      sums[3 * c + 1] = add_products(queries.of[c], queries.of[c], sums[3 * c + 1]);
      sums[3 * c + 2] = add_products(
          times(keys.of[c], gate.key_gains.load(rows, stream, quad)),
          times(queries.of[c], gate.query_gains.load(rows, stream, quad)), sums[3 * c + 2]);
    }
    sums[3 * kBand] = add_products(value, value, sums[3 * kBand]);
  }

  ASSAY_ANYWHERE void find_gate(const GateSums& sums, Index token, Index band, int c,
                                Shared& shared) const {
    const bool masked = gate.mask.present && gate.mask.whole(token) == 0;
    const double scales = inverse_rms(sums.pick(3 * c), rows.width, gate.epsilon) *
                          inverse_rms(sums.pick(3 * c + 1), rows.width, gate.epsilon);
    const double p =
        scales == 0 ? 0 : scales * sums.pick(3 * c + 2) / sqrt(static_cast<double>(rows.width));
    const float g =
        masked ? 0 : sigmoid(p == 0 ? 0 : copysign(sqrt(gpu::larger(fabs(p), 1e-6)), p));
    const double squares = static_cast<double>(g) * g * sums[3 * kBand];
    shared.gates[c] = g;
    shared.scales[c] =
        masked ? 0 : static_cast<float>(inverse_rms(squares, rows.width, gate.epsilon));
    if (band + c >= rows.streams) return;
    if (gates.present) gates.set_number(gates.offset(token, band + c), g);
    if (factors.present) {
      factors.set_number(factors.offset(token, band + c), g);
      factors.set_number(factors.offset(token, band + c) + 1, shared.scales[c]);
    }
  }

  template <typename Block>
  ASSAY_ANYWHERE void apply_gate(const Block& block, const View& streams, Index band,
                                 Shared& shared) const {
    const Index token = block.index;
    const GateSums sums = sum_quads<3 * kBand + 1>(
        block, [&](Index quad, GateSums& own) { add_gate_terms(streams, token, band, quad, own); });
    block.each([&](int c) {
      if (c < kBand) find_gate(sums, token, band, c, shared);
    });
    if (!gated.present && !normed_out.present) return;
    each_quad(block, [&](Index quad) {
      const Quad value = rows.load(gate.value, gate.value.offset(token), quad);
      const auto u = [&](int c) { return scaled(value, shared.gates[c]); };
      if (gated.present) store_band(gated, token, band, quad, u);
      if (!normed_out.present) return;
      store_band(normed_out, token, band, quad, [&](int c) {
        return normed(u(c), shared.scales[c], gate.conv_gains.load(rows, stream_of(band, c), quad));
      });
    });
  }
};

// For each quad of each token.
struct MixQuad {
  Rows<Layout::any> rows;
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
