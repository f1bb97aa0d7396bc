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

template <typename S>
class Token {
 public:
  Token(const Chain& x, const Shape& shape, Index token)
      : x_(x), shape_(shape), token_(token), ahead_(count_shares()) {}

  void look_ahead() {
    const Index next = token_ + 1;
    if (const Experts* experts = x_.experts) {
      for (Index k = 0; k < experts->slots.shape[1]; ++k) {
        const Index slot = index_at(experts->slots, next, k);
        if (slot >= 0) ahead_.add(row<S>(experts->rows, slot));
      }
      ahead_.add(row<S>(experts->shared, next));
    }
    ahead_.add(row<S>(x_.block, next));
    if (x_.experts == nullptr)
      ahead_.add(x_.residual, next, 0, shape_.streams);  // or `combine` does
    if (x_.gate == nullptr) return;
    ahead_.add(x_.gate->key, next, 0, shape_.streams);
    ahead_.add(row<S>(x_.gate->value, next));
  }

  void run() {
    if (x_.block_out) return combine(output_row<S>(x_.block_out, token_));
    alignas(64) S on_stack[kStackWidth];
    const S* block = row<S>(x_.block, token_);
    if (x_.experts != nullptr) {
      // A wider block borrows the last row that this token will write.
      const MutableTensor& normed = x_.norm != nullptr ? x_.norm->normed : x_.gated->normed;
      const auto scratch = shape_.width <= kStackWidth
                               ? Output<S>{on_stack}
                               : cached_row<S>(normed, token_, shape_.streams - 1);
      combine(scratch);
      block = scratch.data;
    }
    for (Index c = 0; c < shape_.streams; ++c) {
      if (x_.norm != nullptr) {
        block != nullptr ? norm<true>(block, c) : norm<false>(block, c);
      } else if (block == nullptr) {
        gate(row<S>(x_.residual, token_, c), c);
      } else if (x_.gate == nullptr) {
        write(block, c, output_row<S>(x_.write->residual_out, token_, c, x_.residual));
      } else {
        const Output<S> written = cached_row<S>(x_.write->residual_out, token_, c);
        write(block, c, written);
        gate(written.data, c);
      }
    }
  }

 private:
  static constexpr Index kStackWidth = 4096;
  static constexpr Index kStoreShares = 4;

  [[nodiscard]] Index count_shares() const {
    const Index each = (x_.norm != nullptr    ? 1 + kStoreShares
                        : x_.write != nullptr ? kStoreShares
                                              : 0) +
                       (x_.gate != nullptr ? kGateShares + kStoreShares : 0);
    return shape_.streams * each;
  }

  HWY_NOINLINE void combine(const Output<S> block) {
    const Experts& x = *x_.experts;
    const S* rows[kMaxExperts];
    float weights[kMaxExperts];
    Index live = 0;
    for (Index k = 0; k < x.slots.shape[1]; ++k) {
      const Index slot = index_at(x.slots, token_, k);
      if (slot < 0) continue;
      rows[live] = row<S>(x.rows, slot);
      weights[live++] = static_cast<float>(number_at(x.weights, token_, k));
    }
    const S* shared = row<S>(x.shared, token_);
    const Block shared_weight =
        splat(x.shared ? cpu::sigmoid(number_at(x.shared_gate, token_)) : 0);
    Lookahead<S> own;  // the rows that this token reads next
    own.add(x_.residual, token_, 0, shape_.streams);
    for_each_block(shape_.width, own.take_the_rest(), [&](auto at) ASSAY_INLINED {
      Block sum = splat(0);
      for (Index k = 0; k < live; ++k) {
        at.prefetch(rows[k]);
        sum = fma(splat(weights[k]), at.load(rows[k]), sum);
      }
      if (shared == nullptr) return at.store(sum, block);
      at.prefetch(shared);
      at.store(sum + shared_weight * at.load(shared), block);
    });
  }

  [[nodiscard]] float write_weight(Index stream) const {
    return 2 * cpu::sigmoid(number_at(x_.write->logits, token_, stream) /
                            static_cast<double>(shape_.streams));
  }

  HWY_NOINLINE void write(const S* block, Index stream, const Output<S> out) {
    const S* residual = row<S>(x_.residual, token_, stream);
    const Block weight = splat(write_weight(stream));
    for_each_block(shape_.width, ahead_.take(kStoreShares), [&](auto at) ASSAY_INLINED {
      at.store(fma(at.load(block), weight, at.load(residual)), out);
    });
  }

  // The write is computed in both passes, because a row written past the cache is slow to read.
  template <bool kWrites>
  HWY_NOINLINE void norm(const S* block, Index stream) {
    const S* residual = row<S>(x_.residual, token_, stream);
    const Block weight = splat(kWrites ? write_weight(stream) : 0);
    const auto current = [&](auto at) ASSAY_INLINED {
      return kWrites ? rounded<S>(fma(at.load(block), weight, at.load(residual)))
                     : at.load(residual);
    };
    Block squares = splat(0);
    for_each_block(shape_.width, ahead_.take(1), [&](auto at) ASSAY_INLINED {
      const Block values = current(at);
      squares = fma(values, values, squares);
    });
    const Block scale = splat(inverse_rms(total(squares), shape_.width, x_.norm->epsilon));
    const GainRow gains(x_.norm->gains, stream, x_.norm->convention);
    const Output<S> normed = output_row<S>(x_.norm->normed, token_, stream);
    const Output<S> written =
        kWrites ? output_row<S>(x_.write->residual_out, token_, stream, x_.residual) : Output<S>();
    for_each_block(shape_.width, ahead_.take(kStoreShares), [&](auto at) ASSAY_INLINED {
      const Block values = current(at);
      if (kWrites) at.store(values, written);
      at.store(values * scale * at.load(gains), normed);
    });
  }

  HWY_NOINLINE void gate(const S* residual, Index stream) {
    const Gate& x = *x_.gate;
    const Factors factors = find_factors(x, residual, token_, stream, ahead_);
    if (x_.gated->gates) *cached_row<float>(x_.gated->gates, token_, stream).data = factors.gate;
    const S* value = row<S>(x.value, token_);
    const GainRow gains(x.conv_gains, stream, x.convention);
    const Output<S> gated = output_row<S>(x_.gated->gated, token_, stream);
    const Output<S> normed = output_row<S>(x_.gated->normed, token_, stream);
    const bool shortcut = x.shortcut;
    for_each_block(shape_.width, ahead_.take(kStoreShares), [&](auto at) ASSAY_INLINED {
      const Block values = at.load(value);
      if (gated.data != nullptr) at.store(factors.gated(values), gated);
      at.store(factors.normed(values, at.load(gains), shortcut), normed);
    });
  }

  const Chain& x_;
  const Shape& shape_;
  Index token_;
  Lookahead<S> ahead_;
};

template <typename S>
void run_chain(const Chain& x, const Shape& shape, const Workers& workers) {
  const Index rows = (x.experts != nullptr ? x.experts->slots.shape[1] : 0) + 2 * shape.streams;
  Runs(shape.tokens, rows * shape.width * sizeof(S), workers).for_each([&](Index first, Index end) {
    for (Index t = first; t < end; ++t) {
      Token<S> token(x, shape, t);
      if (t + 1 < end && !x.block_out) token.look_ahead();
      token.run();
    }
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
void run_mix(const Mix& x, const Shape& shape, const Workers& workers) {
  const Index bytes = 2 * shape.streams * shape.width * sizeof(S);
  Runs(shape.tokens, bytes, workers).for_each([&](Index first, Index end) {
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

void any_chain(const Chain& x, const Shape& shape, const Workers& workers) {
  (shape.type == Scalar::float32 ? run_chain<float> : run_chain<BFloat16>)(x, shape, workers);
}

void any_mix(const Mix& x, const Shape& shape, const Workers& workers) {
  (shape.type == Scalar::float32 ? run_mix<float> : run_mix<BFloat16>)(x, shape, workers);
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ple::cpu {

HWY_EXPORT(any_chain);
HWY_EXPORT(any_mix);

void chain(const Chain& x, const Shape& shape, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(any_chain)(x, shape, workers);
}

void mix(const Mix& x, const Shape& shape, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(any_mix)(x, shape, workers);
}

}  // namespace assay::ple::cpu
#endif
