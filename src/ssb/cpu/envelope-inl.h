// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_ENVELOPE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_ENVELOPE_INL_H_
#undef ASSAY_SSB_CPU_ENVELOPE_INL_H_
#else
#define ASSAY_SSB_CPU_ENVELOPE_INL_H_
#endif

#include <hwy/highway.h>

#include <array>

#include "core/numbers.h"
#include "ssb/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// What weakens the sideband of P(k - sign q). It is a function of Model::depth_phase, which the
// kernels follow either over the pixels or along a line of frequencies.
struct Envelope {
  Floats value;
  Floats slope;  // by the depth phase

  // If not it is 1, and the kernels leave it out.
  static bool weakens(const Model& model) { return model.depth != 0; }

  static HWY_INLINE Envelope at(Floats depth_phase) {
    const Sinc found = sinc(depth_phase);
    return {found.value, found.slope};
  }

  // At one frequency, where the depth phase is linear in k.
  class OverPixels {
   public:
    OverPixels(const Model& model, const Vector2& q, double sign)
        : constant_(splat(model.depth_phase(Vector2::Zero(), q, sign))),
          by_x_(splat(model.depth * q[0])),
          by_y_(splat(model.depth * q[1])) {}

    [[nodiscard]] HWY_INLINE Envelope operator()(Floats x, Floats y) const {
      return at(hn::MulAdd(x, by_x_, hn::MulAdd(y, by_y_, constant_)));
    }

   private:
    Floats constant_;
    Floats by_x_;
    Floats by_y_;
  };

  // At one pixel and the frequencies q + n (step, 0), where the depth phase is quadratic in n.
  class AlongLine {
   public:
    AlongLine() = default;
    HWY_INLINE AlongLine(const Model& model, const Vector2& k, const Vector2& q, double sign,
                         double step)
        : terms_{static_cast<float>(model.depth_phase(k, q, sign)),
                 static_cast<float>(model.depth * step * (k[0] - sign * q[0] - model.tilt[0])),
                 static_cast<float>(-sign * model.depth * square(step) / 2)} {}

    [[nodiscard]] HWY_INLINE Envelope operator()(Floats n) const {
      const Floats rate = hn::MulAdd(splat(terms_[2]), n, splat(terms_[1]));
      return at(hn::MulAdd(rate, n, splat(terms_[0])));
    }

   private:
    std::array<float, 3> terms_;
  };

  // Turns derivatives by each pixel's depth phase into a gradient, at one frequency.
  class GradientSums {
   public:
    GradientSums() : sum_(hn::Zero(kTag)), times_x_(sum_), times_y_(sum_) {}

    HWY_INLINE void add(Floats by_depth_phase, Floats x, Floats y) {
      sum_ = sum_ + by_depth_phase;
      times_x_ = hn::MulAdd(by_depth_phase, x, times_x_);
      times_y_ = hn::MulAdd(by_depth_phase, y, times_y_);
    }

    HWY_INLINE void add_to(Gradient& gradient, const Model& model, const Vector2& q,
                           double sign) const {
      const double sum = sum_lanes(sum_);
      const Vector2 moment(sum_lanes(times_x_), sum_lanes(times_y_));
      gradient[kRotation] += model.depth * (q[1] * moment[0] - q[0] * moment[1]);
      gradient[kDepth] += q.dot(moment) - sum * (q.dot(model.tilt) + sign * q.squaredNorm() / 2);
      gradient.segment<2>(kTilt) -= model.depth * sum * q;
    }

   private:
    Floats sum_;
    Floats times_x_;
    Floats times_y_;
  };
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
