// The kernels that treat each token alone. A fused one keeps a token's rows in the cache, and
// rounds where its chain would have stored.
#include "ple/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ple/cpu/tokens.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ple/cpu/gate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

// One token's block: given, or combined from its live experts.
template <typename S>
class Combiner {
 public:
  Combiner(const Chain& chain, Index token) : given_(row<S>(chain.block, token)) {
    if (chain.experts == nullptr) return;
    const Experts& x = *chain.experts;
    for (Index k = 0; k < x.slots.shape[1]; ++k) {
      const Index slot = index_at(x.slots, token, k);
      if (slot < 0) continue;
      rows_[live_] = row<S>(x.rows, slot);
      weights_[live_++] = static_cast<float>(number_at(x.weights, token, k));
    }
    shared_ = row<S>(x.shared, token);
    if (x.shared) shared_weight_ = cpu::sigmoid(number_at(x.shared_gate, token));
  }

  template <typename At>
  [[nodiscard]] HWY_INLINE Block load(At at) const {
    if (given_ != nullptr) return at.load(given_);
    Block sum = splat(0);
    for (Index k = 0; k < live_; ++k) sum = fma(splat(weights_[k]), at.fetch(rows_[k]), sum);
    return rounded<S>(shared_ != nullptr ? sum + splat(shared_weight_) * at.fetch(shared_) : sum);
  }

 private:
  const S* given_;
  const S* rows_[kMaxExperts];
  float weights_[kMaxExperts];
  Index live_ = 0;
  const S* shared_ = nullptr;
  float shared_weight_ = 0;
};

inline float write_weight(const Write& x, Index token, Index stream) {
  return 2 *
         cpu::sigmoid(number_at(x.logits, token, stream) / static_cast<double>(x.logits.shape[1]));
}

template <typename S>
HWY_NOINLINE void combine(const Chain& x, Index width, Index token) {
  const Combiner<S> block(x, token);
  const Output<S> out = output_row<S>(x.block_out, token);
  for_each_block<S>(width, {}, [&](auto at) ASSAY_INLINED { at.store(block.load(at), out); });
}

// Streams are taken this many at a time. With more, each such band combines the block again.
inline constexpr Index kBand = 8;

struct Band {
  Index first;
  Index count;
};

// A gate reads what was written, so for one it stays in the cache.
template <typename S>
HWY_NOINLINE void write(const Chain& x, Index width, Index token, Band band) {
  const Combiner<S> block(x, token);
  const S* residual = row<S>(x.residual, token, band.first);
  float weights[kBand];
  Output<S> out[kBand];
  for (Index c = 0; c < band.count; ++c) {
    weights[c] = write_weight(*x.write, token, band.first + c);
    out[c] = output_row<S>(x.write->residual_out, token, band.first + c, x.residual);
    out[c].past_cache &= x.gate == nullptr;
  }
  for_each_block<S>(width, {}, [&](auto at) ASSAY_INLINED {
    const Block added = block.load(at);
    for (Index c = 0; c < band.count; ++c) {
      at.store(fma(added, splat(weights[c]), at.fetch(residual + c * width)), out[c]);
    }
  });
}

template <typename S>
HWY_NOINLINE void gate(const Chain& chain, const Shape& shape, Index token, bool last) {
  const Gate& x = *chain.gate;
  const Tensor residual =
      chain.write != nullptr ? Tensor(chain.write->residual_out) : chain.residual;
  const S* value = row<S>(x.value, token);
  const float squares = value_squares<S>(x, token);
  const bool shortcut = x.shortcut;
  constexpr Index kStoreShares = 4;
  Lookahead<S> ahead(shape.streams * (kGateShares + kStoreShares));
  if (!last) {
    ahead.add(row<S>(x.value, token + 1));
    ahead.add(x.key, token + 1, 0, shape.streams);
    ahead.add(chain.residual, token + 1, 0, shape.streams);
  }
  for (Index c = 0; c < shape.streams; ++c) {
    Factors factors;
    const Query<S> query{token, row<S>(residual, token, c), squares, &factors};
    find_factors<1>(x, &query, c, ahead);
    if (chain.gated->gates) *cached_row<float>(chain.gated->gates, token, c).data = factors.gate;
    const GainRow gains(x.conv_gains, c, x.convention);
    const Output<S> gated = output_row<S>(chain.gated->gated, token, c);
    const Output<S> normed = output_row<S>(chain.gated->normed, token, c);
    for_each_block(shape.width, ahead.take(kStoreShares), [&](auto at) ASSAY_INLINED {
      const Block values = at.load(value);
      if (gated.data != nullptr) at.store(factors.gated(values), gated);
      at.store(factors.normed(values, at.load(gains), shortcut), normed);
    });
  }
}

// Memory is fastest when it reads and writes many rows at once. So one loop reads a token and sums
// its squares, while it writes the results of the token before. That one's write is computed again,
// because a row written past the cache is slow to read.
template <typename S, bool kWrites>
class NormPipeline {
 public:
  NormPipeline(const Chain& x, Index width, Band band) : x_(x), width_(width), band_(band) {
    for (Index c = 0; c < band.count; ++c) {
      streams_[c].gains = {x.norm->gains, band.first + c, x.norm->convention};
    }
  }

  void run(Index first, Index end) {
    advance<true, false>(first);
    for (Index t = first + 1; t < end; ++t) advance<true, true>(t);
    advance<false, true>(end);
  }

 private:
  static constexpr Index kStackWidth = 4096;

  struct Stream {
    Block squares;
    GainRow gains;
    float weight;
    float last_weight;
    float last_scale;
    Output<S> written;
    Output<S> normed;
  };

  // A block too wide for the stack borrows the last row that its token will write.
  S* kept_block(Index token) {
    if (width_ <= kStackWidth) return on_stack_;
    return cached_row<S>(x_.norm->normed, token, band_.first + band_.count - 1).data;
  }

  template <bool kReads, bool kFinishes>
  HWY_NOINLINE void advance(Index token) {
    const Index last = token - 1;
    for (Index c = 0; c < band_.count; ++c) {
      Stream& own = streams_[c];
      if (kFinishes) {
        own.last_weight = own.weight;
        own.last_scale = inverse_rms(total(own.squares), width_, x_.norm->epsilon);
        own.normed = output_row<S>(x_.norm->normed, last, band_.first + c);
        if (kWrites)
          own.written = output_row<S>(x_.write->residual_out, last, band_.first + c, x_.residual);
      }
      own.squares = splat(0);
      if (kReads && kWrites) own.weight = write_weight(*x_.write, token, band_.first + c);
    }
    const Combiner<S> combiner(x_, kReads ? token : last);
    const Output<S> block{kReads ? kept_block(token) : nullptr};
    const S* last_block = kFinishes ? kept_block(last) : nullptr;
    const S* residual = kReads ? row<S>(x_.residual, token, band_.first) : nullptr;
    const S* last_residual = kFinishes ? row<S>(x_.residual, last, band_.first) : nullptr;
    const Index width = width_;
    const Index count = band_.count;
    const auto written = [](const Block& added, float weight, const Block& before) ASSAY_INLINED {
      return kWrites ? rounded<S>(fma(added, splat(weight), before)) : before;
    };
    for_each_block<S>(width, {}, [&](auto at) ASSAY_INLINED {
      if constexpr (kFinishes) {
        const Block added = kWrites ? at.load(last_block) : splat(0);
        for (Index c = 0; c < count; ++c) {
          const Stream& own = streams_[c];
          const Block values = written(added, own.last_weight, at.load(last_residual + c * width));
          if (kWrites) at.store(values, own.written);
          at.store(values * splat(own.last_scale) * at.load(own.gains), own.normed);
        }
      }
      if constexpr (kReads) {
        const Block added = kWrites ? combiner.load(at) : splat(0);
        if (kWrites) at.store(added, block);
        for (Index c = 0; c < count; ++c) {
          Stream& own = streams_[c];
          const Block values = written(added, own.weight, at.fetch(residual + c * width));
          own.squares = fma(values, values, own.squares);
        }
      }
    });
  }

  alignas(64) S on_stack_[kStackWidth];
  Stream streams_[kBand] = {};
  const Chain& x_;
  Index width_;
  Band band_;
};

template <typename S>
void run_tokens(const Chain& x, const Shape& shape, Index first, Index end) {
  const auto for_each_band = [&](const auto& body) {
    for (Index c = 0; c < shape.streams; c += kBand)
      body(Band{c, std::min(kBand, shape.streams - c)});
  };
  if (x.norm != nullptr) {
    return for_each_band([&](Band band) {
      x.write != nullptr ? NormPipeline<S, true>(x, shape.width, band).run(first, end)
                         : NormPipeline<S, false>(x, shape.width, band).run(first, end);
    });
  }
  for (Index t = first; t < end; ++t) {
    if (x.block_out) combine<S>(x, shape.width, t);
    if (x.write != nullptr) for_each_band([&](Band band) { write<S>(x, shape.width, t, band); });
    if (x.gate != nullptr) gate<S>(x, shape, t, t + 1 == end);
  }
}

template <typename S>
void run_chain(const Chain& x, const Shape& shape, const Threads& threads) {
  const Index rows = (x.experts != nullptr ? x.experts->slots.shape[1] : 0) + 2 * shape.streams;
  Runs(shape.tokens, rows * shape.width * sizeof(S), threads, 2)
      .for_each([&](Index first, Index end) {
        run_tokens<S>(x, shape, first, end);
        hwy::FlushStream();
      });
}

template <typename S>
void mix_token(const Mix& x, const Shape& shape, Index token, Lookahead<S>& ahead) {
  const S* logits = row<S>(x.logits, token);
  const S* normed = row<S>(x.normed, token);
  const Output<S> mixed = output_row<S>(x.mixed, token);
  const Index width = shape.width;
  const Index end = shape.streams * width;
  const Block streams = splat(static_cast<float>(shape.streams));
  for_each_block(width, ahead.take(1), [&](auto at) ASSAY_INLINED {
    Block sum = splat(0);
    for (Index i = 0; i < end; i += width) {
      sum = fma(sigmoid(at.load(logits + i)), at.load(normed + i), sum);
    }
    at.store(sum / streams, mixed);
  });
}

template <typename S>
void run_mix(const Mix& x, const Shape& shape, const Threads& threads) {
  const Index bytes = 2 * shape.streams * shape.width * sizeof(S);
  Runs(shape.tokens, bytes, threads).for_each([&](Index first, Index end) {
    for (Index t = first; t < end; ++t) {
      Lookahead<S> ahead;
      if (t + 1 < end) {
        ahead.add(x.logits, t + 1, 0, shape.streams);
        ahead.add(x.normed, t + 1, 0, shape.streams);
      }
      mix_token(x, shape, t, ahead);
    }
    hwy::FlushStream();
  });
}

void any_chain(const Chain& x, const Shape& shape, const Threads& threads) {
  (shape.type == ElementType::float32 ? run_chain<float> : run_chain<BFloat16>)(x, shape, threads);
}

void any_mix(const Mix& x, const Shape& shape, const Threads& threads) {
  (shape.type == ElementType::float32 ? run_mix<float> : run_mix<BFloat16>)(x, shape, threads);
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ple::cpu {

HWY_EXPORT(any_chain);
HWY_EXPORT(any_mix);

void chain(const Chain& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_chain)(x, shape, threads);
}

void mix(const Mix& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_mix)(x, shape, threads);
}

}  // namespace assay::ple::cpu
#endif
