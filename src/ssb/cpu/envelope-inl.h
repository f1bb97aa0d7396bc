// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_ENVELOPE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_ENVELOPE_INL_H_
#undef ASSAY_SSB_CPU_ENVELOPE_INL_H_
#else
#define ASSAY_SSB_CPU_ENVELOPE_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <numbers>

#include "core/numbers.h"
#include "ssb/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// What weakens the sideband of P(k - sign q). It is a function of Model::lever, which the kernels
// follow either over the pixels or along a line of frequencies.
struct Envelope {
  Floats value;
  Floats by_depth_phase;

  // If not it is 1, and the kernels leave it out.
  static bool weakens(const Model& model) { return model.depth != 0 || model.spread != 0; }

  // Fainter values would count for nothing, and their products would be subnormal and slow.
  static HWY_INLINE Floats coherence(Floats lever, float spread) {
    const Floats exponent = splat(-2 * std::numbers::log2e_v<float> * spread) * lever * lever;
    return power_of_two(hn::Clamp(exponent, splat(-29.0F), splat(29.0F)));
  }

  // `lean` is q times the tilt.
  static HWY_INLINE Envelope at(Floats lever, Floats lean, float depth, float spread) {
    Envelope envelope{splat(1.0F), hn::Zero(kTag)};
    if (depth != 0) {
      const Sinc found = sinc((lever - lean) * splat(depth));
      envelope = {found.value, found.slope};
    }
    if (spread == 0) return envelope;
    const Floats left = coherence(lever, spread);
    return {envelope.value * left, envelope.by_depth_phase * left};
  }

  // At one frequency, where the lever is linear in k.
  class OverPixels {
   public:
    OverPixels(const Model& model, const Vector2& q, double sign)
        : constant_(splat(Model::lever(Vector2::Zero(), q, sign))),
          by_x_(splat(q[0])),
          by_y_(splat(q[1])),
          lean_(splat(q.dot(model.tilt))),
          depth_(static_cast<float>(model.depth)),
          spread_(static_cast<float>(model.spread)) {}

    [[nodiscard]] HWY_INLINE Floats lever(Floats x, Floats y) const {
      return hn::MulAdd(x, by_x_, hn::MulAdd(y, by_y_, constant_));
    }
    [[nodiscard]] HWY_INLINE Envelope operator()(Floats x, Floats y) const {
      return at(lever(x, y), lean_, depth_, spread_);
    }

   private:
    Floats constant_;
    Floats by_x_;
    Floats by_y_;
    Floats lean_;
    float depth_;
    float spread_;
  };

  // At one pixel and the frequencies q + n (step, 0), where the lever is quadratic in n.
  class AlongLine {
   public:
    AlongLine() = default;
    HWY_INLINE AlongLine(const Model& model, const Vector2& k, const Vector2& q, double sign,
                         double step)
        : lever_{static_cast<float>(Model::lever(k, q, sign)),
                 static_cast<float>(step * (k[0] - sign * q[0])),
                 static_cast<float>(-sign * square(step) / 2)},
          lean_{static_cast<float>(q.dot(model.tilt)), static_cast<float>(step * model.tilt[0])},
          depth_(static_cast<float>(model.depth)),
          spread_(static_cast<float>(model.spread)) {}

    [[nodiscard]] HWY_INLINE Floats lever(Floats n) const {
      return hn::MulAdd(hn::MulAdd(splat(lever_[2]), n, splat(lever_[1])), n, splat(lever_[0]));
    }
    [[nodiscard]] HWY_INLINE Envelope operator()(Floats n) const {
      return at(lever(n), hn::MulAdd(splat(lean_[1]), n, splat(lean_[0])), depth_, spread_);
    }

   private:
    std::array<float, 3> lever_;
    std::array<float, 2> lean_;
    float depth_;
    float spread_;
  };
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
