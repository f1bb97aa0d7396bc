// One stream's gate, which the gate kernels and the whole step share so that their bits agree.
#if defined(ASSAY_PLE_GATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_PLE_GATE_INL_H_
#undef ASSAY_PLE_GATE_INL_H_
#else
#define ASSAY_PLE_GATE_INL_H_
#endif

#include "ple/cpu/blocks-inl.h"
#include "ple/indices.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

// With the value, these two numbers determine a stream's gated and normed rows.
struct Factors {
  float gate = 0;
  float scale = 0;  // of the gated row, or with the shortcut of the value

  [[nodiscard]] HWY_INLINE Block gated(const Block& value) const { return splat(gate) * value; }

  [[nodiscard]] HWY_INLINE Block normed(const Block& value, const Block& gains,
                                        bool shortcut) const {
    return (shortcut ? value : gated(value)) * splat(scale) * gains;
  }
};

inline constexpr Index kGateShares = 3;

inline float gate_of(double dot, Index width) {
  const double p = dot / std::sqrt(static_cast<double>(width));
  return cpu::sigmoid(p == 0 ? 0 : std::copysign(std::sqrt(std::max(std::abs(p), 1e-6)), p));
}

// What the shortcut needs of a token's value, for all its streams.
template <typename S>
float value_squares(const Gate& x, Index token) {
  if (!x.shortcut) return 0;
  const S* value = row<S>(x.value, token);
  Block squares = splat(0);
  for_each_block<S>(x.value.shape[1], {}, [&](auto at) ASSAY_INLINED {
    squares = fma(at.load(value), at.load(value), squares);
  });
  return total(squares);
}

template <typename S>
struct Query {
  Index token;
  const S* residual;
  float value_squares;
  Factors* result;
};

template <typename S>
HWY_NOINLINE Factors factors_of(const Gate& x, const Query<S>& query, float gate) {
  if (x.mask && number_at(x.mask, query.token) == 0) return {};
  const Index width = x.value.shape[1];
  if (x.shortcut) {
    return {gate, gate * inverse_rms(gate * gate * query.value_squares, width, x.epsilon)};
  }
  const S* value = row<S>(x.value, query.token);
  Block squares = splat(0);
  for_each_block<S>(width, {}, [&](auto at) ASSAY_INLINED {
    const Block gated = splat(gate) * at.load(value);
    squares = fma(gated, gated, squares);
  });
  return {gate, inverse_rms(total(squares), width, x.epsilon)};
}

// Several tokens at once share the loading of the gains.
template <int kCount, typename S>
void find_factors(const Gate& x, const Query<S>* queries, Index stream, Lookahead<S>& ahead) {
  const Index width = x.value.shape[1];
  const GainRow key_gains(x.key_gains, stream, x.convention);
  const GainRow query_gains(x.query_gains, stream, x.convention);
  struct {
    const S* key;
    const S* query;
    Block key_squares;
    Block query_squares;
    Block dot;
    float key_scale;
    float query_scale;
  } sums[kCount];
  const auto for_each_token = [&](const auto& body) ASSAY_INLINED {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) body(sums[i], queries[i]);
  };
  for_each_token([&](auto& own, const Query<S>& query) ASSAY_INLINED {
    own.key = row<S>(x.key, query.token, stream);
    own.query = query.residual;
    own.key_squares = own.query_squares = own.dot = splat(0);
  });
  const auto first_pass = [&](auto with_dot, Index shares) ASSAY_INLINED {
    for_each_block(width, ahead.take(kCount * shares), [&](auto at) ASSAY_INLINED {
      const Block gains = with_dot ? at.load(key_gains) * at.load(query_gains) : splat(0);
      for_each_token([&](auto& own, auto&) ASSAY_INLINED {
        const Block k = at.load(own.key);
        const Block q = at.load(own.query);
        own.key_squares = fma(k, k, own.key_squares);
        own.query_squares = fma(q, q, own.query_squares);
        if (with_dot) own.dot = fma(k * q, gains, own.dot);
      });
    });
  };
  x.shortcut ? first_pass(std::true_type(), kGateShares) : first_pass(std::false_type(), 1);
  for_each_token([&](auto& own, auto&) ASSAY_INLINED {
    own.key_scale = inverse_rms(total(own.key_squares), width, x.epsilon);
    own.query_scale = inverse_rms(total(own.query_squares), width, x.epsilon);
  });
  if (!x.shortcut) {
    for_each_block(width, ahead.take(kCount * (kGateShares - 1)), [&](auto at) ASSAY_INLINED {
      const Block of_key = at.load(key_gains);
      const Block of_query = at.load(query_gains);
      for_each_token([&](auto& own, auto&) ASSAY_INLINED {
        own.dot = fma(at.load(own.key) * splat(own.key_scale) * of_key,
                      at.load(own.query) * splat(own.query_scale) * of_query, own.dot);
      });
    });
  }
  for_each_token([&](auto& own, const Query<S>& query) ASSAY_INLINED {
    const double scale = x.shortcut ? double{own.key_scale} * own.query_scale : 1;
    *query.result = factors_of(x, query, gate_of(scale * total(own.dot), width));
  });
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
