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

template <typename S>
Factors find_factors(const Gate& x, const S* residual, Index token, Index stream,
                     Lookahead<S>& ahead) {
  if (x.mask && number_at(x.mask, token) == 0) return {};
  const Index width = x.value.shape[1];
  const S* key = row<S>(x.key, token, stream);
  const S* value = row<S>(x.value, token);
  const GainRow key_gains(x.key_gains, stream, x.convention);
  const GainRow query_gains(x.query_gains, stream, x.convention);
  const auto scale = [&](const Block& squares)
                         ASSAY_INLINED { return inverse_rms(total(squares), width, x.epsilon); };
  Block key_squares = splat(0);
  Block query_squares = splat(0);
  Block squares = splat(0);
  Block dot = splat(0);

  if (x.shortcut) {
    for_each_block(width, ahead.take(kGateShares), [&](auto at) ASSAY_INLINED {
      const Block k = at.load(key);
      const Block q = at.load(residual);
      const Block v = at.load(value);
      key_squares = fma(k, k, key_squares);
      query_squares = fma(q, q, query_squares);
      squares = fma(v, v, squares);
      dot = fma(k * at.load(key_gains), q * at.load(query_gains), dot);
    });
    const float g = gate_of(double{total(dot)} * scale(key_squares) * scale(query_squares), width);
    return {g, g * inverse_rms(g * g * total(squares), width, x.epsilon)};
  }

  for_each_block(width, ahead.take(1), [&](auto at) ASSAY_INLINED {
    const Block k = at.load(key);
    const Block q = at.load(residual);
    key_squares = fma(k, k, key_squares);
    query_squares = fma(q, q, query_squares);
  });
  const Block key_scale = splat(scale(key_squares));
  const Block query_scale = splat(scale(query_squares));
  for_each_block(width, ahead.take(kGateShares - 1), [&](auto at) ASSAY_INLINED {
    dot = fma(at.load(key) * key_scale * at.load(key_gains),
              at.load(residual) * query_scale * at.load(query_gains), dot);
  });
  Factors factors{gate_of(total(dot), width)};
  for_each_block(width, ahead.take(0), [&](auto at) ASSAY_INLINED {
    const Block gated = factors.gated(at.load(value));
    squares = fma(gated, gated, squares);
  });
  factors.scale = scale(squares);
  return factors;
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
