// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_SIDEBAND_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_SIDEBAND_INL_H_
#undef ASSAY_SSB_CPU_SIDEBAND_INL_H_
#else
#define ASSAY_SSB_CPU_SIDEBAND_INL_H_
#endif

#include <hwy/highway.h>

#include "core/numbers.h"
#include "ssb/cpu/envelope-inl.h"
#include "ssb/cpu/sample_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// Lists the first pixel of each vector that has a pixel with A(k - shift) > 0, and returns how
// many there are. Doing this apart keeps unpredictable branches out of the arithmetic.
HWY_INLINE Index list_open_vectors(const TurnedPixels& pixels, const Vector2& shift, Index* open,
                                   double rim = 0) {
  const Floats limit = splat(square((1 + rim) * pixels.aperture.reach()));
  Index count = 0;
  for (Index i = 0; i < pixels.x.size(); i += kLanes) {
    const Floats squared =
        norm({load(&pixels.x[i]) - splat(shift[0]), load(&pixels.y[i]) - splat(shift[1])});
    open[count] = i;
    count += hn::AllFalse(kTag, hn::Lt(squared, limit)) ? 0 : 1;
  }
  return count;
}

// The sideband of P(k - sign q), over the pixels. Its term of conj Gamma is an amplitude times a
// unit phasor.
class Sideband {
 public:
  // `phase` is that of sideband_phase(), and `gain` multiplies the amplitude.
  HWY_INLINE Sideband(const TurnedPixels& pixels, const Model& model, const PhaseInTurns& phase,
                      const Vector2& q, double sign, double gain = 1)
      : pixels_(pixels),
        phase_(phase),
        aperture_(pixels.aperture, pixels.to_scan),
        envelope_(model, q, sign),
        shift_x_(splat(sign * q[0])),
        shift_y_(splat(sign * q[1])),
        factor_(splat(sign * gain)),
        narrowing_(splat(1 / (1 + model.rim))) {}

  struct Amplitude {
    Floats value;
    Floats edge_x;  // these two are its gradient by k - sign q, through the aperture's edge
    Floats edge_y;
    Floats by_depth_phase;
  };

  // Both are for the vector of pixels from `i` on. Unless `kWeakened`, the model's envelope and rim
  // are left out.
  template <bool kWeakened>
  [[nodiscard]] HWY_INLINE Amplitude amplitude(Index i) const {
    const Floats x = load(&pixels_.x[i]);
    const Floats y = load(&pixels_.y[i]);
    const Floats own = factor_ * load(&pixels_.amplitude[i]);
    if constexpr (kWeakened) {
      const auto [opening, by_x, by_y] =
          aperture_.sloped((x - shift_x_) * narrowing_, (y - shift_y_) * narrowing_);
      const Envelope envelope = envelope_(x, y);
      const Floats weakened = own * envelope.value;
      return {weakened * opening, weakened * narrowing_ * by_x, weakened * narrowing_ * by_y,
              own * opening * envelope.by_depth_phase};
    } else {
      const auto [opening, by_x, by_y] = aperture_.sloped(x - shift_x_, y - shift_y_);
      return {own * opening, own * by_x, own * by_y, hn::Zero(kTag)};
    }
  }

  [[nodiscard]] HWY_INLINE Complexes unit(Index i) const {
    return phasor(fraction_at(phase_, load(&pixels_.x[i]), load(&pixels_.y[i])));
  }

 private:
  const TurnedPixels& pixels_;
  const PhaseInTurns& phase_;
  Opening aperture_;
  Envelope::OverPixels envelope_;
  Floats shift_x_;
  Floats shift_y_;
  Floats factor_;
  Floats narrowing_;
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
