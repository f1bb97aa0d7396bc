// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_SIDEBAND_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_SIDEBAND_INL_H_
#undef ASSAY_SSB_CPU_SIDEBAND_INL_H_
#else
#define ASSAY_SSB_CPU_SIDEBAND_INL_H_
#endif

#include <hwy/highway.h>

#include "core/numbers.h"
#include "ssb/cpu/math-inl.h"
#include "ssb/cpu/sample_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// Lists the first pixel of each vector that has a pixel with A(k - shift) > 0, and returns how
// many there are. Doing this apart keeps unpredictable branches out of the arithmetic.
HWY_INLINE Index list_open_vectors(const TurnedPixels& pixels, const Vector2& shift, Index* open) {
  const Floats limit = splat(square(pixels.aperture.reach()));
  Index count = 0;
  for (Index i = 0; i < pixels.x.size(); i += kLanes) {
    const Floats squared =
        norm({load(&pixels.x[i]) - splat(shift[0]), load(&pixels.y[i]) - splat(shift[1])});
    open[count] = i;
    count += hn::AllFalse(kTag, hn::Lt(squared, limit)) ? 0 : 1;
  }
  return count;
}

// Model::depth_phase, which is linear in k.
class DepthPhase {
 public:
  DepthPhase(const Model& model, const Vector2& q, double sign)
      : constant_(splat(model.depth_phase(Vector2::Zero(), q, sign))),
        by_x_(splat(model.depth * q[0])),
        by_y_(splat(model.depth * q[1])) {}

  [[nodiscard]] HWY_INLINE Floats operator()(Floats x, Floats y) const {
    return hn::MulAdd(x, by_x_, hn::MulAdd(y, by_y_, constant_));
  }

 private:
  Floats constant_;
  Floats by_x_;
  Floats by_y_;
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
