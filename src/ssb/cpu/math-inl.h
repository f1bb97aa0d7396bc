// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_MATH_INL_H_
#undef ASSAY_SSB_CPU_MATH_INL_H_
#else
#define ASSAY_SSB_CPU_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <numbers>

#include "ssb/cpu/lanes.h"
#include "ssb/cpu/polynomial.h"
#include "ssb/stem.h"
#include "stem/optics/aperture.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kMaxLanes>;
using Floats = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr Index kLanes = hn::MaxLanes(kTag);

HWY_INLINE Floats splat(double value) { return hn::Set(kTag, static_cast<float>(value)); }
HWY_INLINE Floats splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Floats load(const float* values) { return hn::LoadU(kTag, values); }
HWY_INLINE void store(Floats vector, float* values) { hn::StoreU(vector, kTag, values); }
HWY_INLINE double sum_lanes(Floats vector) { return hn::GetLane(hn::SumOfLanes(kTag, vector)); }

HWY_INLINE Floats clamp_to_unit(Floats value) {
  return hn::Min(hn::Max(value, hn::Zero(kTag)), splat(1.0F));
}

struct Complexes {
  Floats real;
  Floats imag;
};

HWY_INLINE Complexes scale(Complexes a, Floats factor) {
  return {a.real * factor, a.imag * factor};
}

HWY_INLINE Complexes multiply(Complexes a, Complexes b) {
  return {hn::NegMulAdd(a.imag, b.imag, a.real * b.real),
          hn::MulAdd(a.imag, b.real, a.real * b.imag)};
}

HWY_INLINE Complexes multiply_add(Complexes a, Complexes b, Complexes sum) {
  return {hn::NegMulAdd(a.imag, b.imag, hn::MulAdd(a.real, b.real, sum.real)),
          hn::MulAdd(a.imag, b.real, hn::MulAdd(a.real, b.imag, sum.imag))};
}

HWY_INLINE Floats norm(Complexes a) { return hn::MulAdd(a.real, a.real, a.imag * a.imag); }

// What is left of `turns` when the whole ones are taken away.
HWY_INLINE Floats fraction(Floats turns) { return turns - hn::Round(turns); }

// exp(2 pi i r) for |r| <= 1/2, to within 1e-6. The polynomials are sqrt(2) times the sine and
// cosine of half the angle, fitted at Chebyshev nodes, so no quadrant has to be chosen.
HWY_INLINE Complexes phasor(Floats r) {
  const Floats r2 = r * r;
  const auto series = [&](float c0, float c1, float c2, float c3, float c4) HWY_ATTR {
    const Floats high = hn::MulAdd(hn::MulAdd(splat(c4), r2, splat(c3)), r2, splat(c2));
    return hn::MulAdd(hn::MulAdd(high, r2, splat(c1)), r2, splat(c0));
  };
  const Floats sine = r * series(4.44288283F, -7.30824114F, 3.6062887F, -0.84576221F, 0.109203289F);
  const Floats cosine = series(1.4142135F, -6.97885095F, 5.73946038F, -1.88355791F, 0.310688028F);
  return {hn::NegMulAdd(sine, sine, splat(1.0F)), sine * cosine};
}

// 2^x for |x| <= 100, to within 3e-7 of itself. The polynomial is fitted at Chebyshev nodes.
HWY_INLINE Floats power_of_two(Floats x) {
  const Floats r = fraction(x);
  Floats sum = splat(0.00133813025F);
#pragma GCC unroll 5
  for (const float term : {0.00966636852F, 0.0555038101F, 0.24022349F, 0.693147181F, 1.0F})
    sum = hn::MulAdd(sum, r, splat(term));
  const hn::RebindToSigned<Tag> whole;
  return hn::BitCast(kTag,
                     hn::BitCast(whole, sum) + hn::ShiftLeft<23>(hn::ConvertTo(whole, x - r)));
}

struct Sinc {
  Floats value;
  Floats slope;
};

// sin(x) / x and its derivative.
HWY_INLINE Sinc sinc(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats safe = hn::IfThenElse(hn::Lt(size, splat(1e-6F)), splat(1e-6F), x);
  const Complexes unit = phasor(fraction(safe * splat(0.5 / std::numbers::pi)));
  const Floats inverse = splat(1.0F) / safe;
  const Floats value = unit.imag * inverse;
  // Near zero the difference below would cancel.
  const Floats x2 = x * x;
  const Floats series =
      x * hn::MulAdd(hn::MulAdd(x2, splat(-1.0 / 840), splat(1.0 / 30)), x2, splat(-1.0 / 3));
  return {value, hn::IfThenElse(hn::Lt(size, splat(0.4F)), series, (unit.real - value) * inverse)};
}

HWY_INLINE Floats fraction_at(const PhaseInTurns& phase, Floats x, Floats y) {
  Floats sum = splat(phase.terms[kChiDegree - 1][0]);
#pragma GCC unroll 6
  for (int i = kChiDegree - 2; i >= 0; --i) {
    Floats in_y = splat(phase.terms[i][kChiDegree - 1 - i]);
#pragma GCC unroll 6
    for (int j = kChiDegree - 2 - i; j >= 0; --j)
      in_y = hn::MulAdd(in_y, y, splat(phase.terms[i][j]));
    sum = hn::MulAdd(sum, x, in_y);
  }
  return fraction(sum);
}

// An Aperture in the scan's axes.
class Opening {
 public:
  Opening(const Aperture& aperture, const Eigen::Matrix2d& to_scan)
      : steepness_(splat(1 / aperture.width)),
        measured_(aperture.measured.get()),
        to_pixels_((aperture.to_pixels() * to_scan.transpose()).cast<float>()) {}

  [[nodiscard]] HWY_INLINE Floats soft_edge(Floats radius) const {
    return clamp_to_unit(hn::MulAdd(splat(1.0F) - radius, steepness_, splat(0.5F)));
  }

  // The same from the radius's square. A square root would take as long as all the rest of a term.
  [[nodiscard]] HWY_INLINE Floats soft_edge_by_square(Floats squared) const {
#if HWY_TARGET <= HWY_AVX2
    const Floats safe = hn::Max(squared, splat(0.01F));
    const Floats inverse = hn::ApproximateReciprocalSqrt(safe);
    const Floats radius = safe * inverse;
    return soft_edge(
        hn::MulAdd(hn::NegMulAdd(radius, radius, safe), splat(0.5F) * inverse, radius));
#else
    return soft_edge(hn::Sqrt(squared));
#endif
  }

  [[nodiscard]] HWY_INLINE Floats operator()(Floats x, Floats y) const {
    if (HWY_UNLIKELY(measured_ != nullptr)) return look_up(x, y).value;
    return soft_edge(hn::Sqrt(norm({x, y})));
  }

  // The amplitude, and its gradient.
  struct Sloped {
    Floats value;
    Floats by_x;
    Floats by_y;
  };
  [[nodiscard]] HWY_INLINE Sloped sloped(Floats x, Floats y) const {
    if (HWY_UNLIKELY(measured_ != nullptr)) return look_up(x, y);
    const Floats radius = hn::Sqrt(norm({x, y}));
    const Floats value = soft_edge(radius);
    const auto on_edge = hn::And(hn::Gt(value, hn::Zero(kTag)), hn::Lt(value, splat(1.0F)));
    const Floats outwards = hn::IfThenElseZero(on_edge, hn::Neg(steepness_) / radius);
    return {value, outwards * x, outwards * y};
  }

 private:
  [[nodiscard]] HWY_INLINE Sloped look_up(Floats x, Floats y) const {
    const Image<float>& image = measured_->amplitude;
    const auto in_pixels = [&](int axis, Floats a, Floats b) HWY_ATTR {
      return hn::MulAdd(a, splat(to_pixels_(axis, 0)), b * splat(to_pixels_(axis, 1)));
    };
    const auto place = [&](int axis, Index side) HWY_ATTR {
      return hn::Clamp(in_pixels(axis, x, y) + splat(measured_->center[axis]), hn::Zero(kTag),
                       splat(static_cast<float>(side - 2)));
    };
    const Floats row = place(0, image.shape.rows);
    const Floats column = place(1, image.shape.columns);
    const hn::RebindToSigned<Tag> whole;
    const auto cell =
        hn::ConvertTo(whole, row) * hn::Set(whole, static_cast<int>(image.shape.columns)) +
        hn::ConvertTo(whole, column);
    const auto corner = [&](Index down, Index right)
                            HWY_ATTR { return hn::GatherIndex(kTag, &image(down, right), cell); };
    const Floats down = row - hn::Floor(row);
    const Floats right = column - hn::Floor(column);
    const Floats top_left = corner(0, 0);
    const Floats bottom_left = corner(1, 0);
    const Floats top_step = corner(0, 1) - top_left;
    const Floats bottom_step = corner(1, 1) - bottom_left;
    const Floats top = hn::MulAdd(right, top_step, top_left);
    const Floats by_row = hn::MulAdd(right, bottom_step, bottom_left) - top;
    const Floats by_column = hn::MulAdd(down, bottom_step - top_step, top_step);
    const auto along = [&](int axis) HWY_ATTR {
      return hn::MulAdd(by_row, splat(to_pixels_(0, axis)), by_column * splat(to_pixels_(1, axis)));
    };
    return {hn::MulAdd(down, by_row, top), along(0), along(1)};
  }

  Floats steepness_;
  const MeasuredAperture* measured_;
  Eigen::Matrix2f to_pixels_;
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
