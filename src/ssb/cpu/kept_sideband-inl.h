// Compiled once for each Highway target.
#if defined(ASSAY_SSB_CPU_KEPT_SIDEBAND_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SSB_CPU_KEPT_SIDEBAND_INL_H_
#undef ASSAY_SSB_CPU_KEPT_SIDEBAND_INL_H_
#else
#define ASSAY_SSB_CPU_KEPT_SIDEBAND_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "core/memory.h"
#include "ssb/cpu/sideband-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// The gradient of an agreement, as the sidebands add to it.
struct GradientSums {
  Polynomial by_monomial = Polynomial::Zero();
  Gradient others = Gradient::Zero();

  [[nodiscard]] Gradient total() const {
    Gradient gradient = others;
    gradient.head<kCoefficients>() = to_coefficient_gradient(by_monomial);
    return gradient;
  }
};

// One term of conj Gamma, amplitude times phasor, kept for the gradient's pass.
template <bool kWeakened>
class KeptSideband {
 public:
  KeptSideband(const TurnedPixels& pixels, const Model& model, const Polynomial& chi, double sign)
      : pixels_(pixels),
        model_(model),
        chi_(chi),
        sign_(sign),
        open_(pixels.x.size() / kLanes),
        kept_(kKept * pixels.x.size()) {}

  void add_to(const Vector2& q, float* real, float* imag) {
    q_ = q;
    theta_ = sideband_phase(chi_, q, sign_);
    count_ = list_open_vectors(pixels_, sign_ * q, open_.data(), model_.rim);
    const PhaseInTurns phase(theta_);
    const Sideband sideband(pixels_, model_, phase, q, sign_);
    for (Index n = 0; n < count_; ++n) {
      const Index i = open_[n];
      const Sideband::Amplitude amplitude = sideband.amplitude<kWeakened>(i);
      const Complexes unit = sideband.unit(i);
      store(hn::MulAdd(amplitude.value, unit.real, load(real + i)), real + i);
      store(hn::MulAdd(amplitude.value, unit.imag, load(imag + i)), imag + i);

      float* kept = &kept_[kKept * kLanes * n];
      store(unit.real, kept);
      store(unit.imag, kept + kLanes);
      store(amplitude.value, kept + 2 * kLanes);
      store(amplitude.edge_x, kept + 3 * kLanes);
      store(amplitude.edge_y, kept + 4 * kLanes);
      if constexpr (kWeakened) store(amplitude.by_depth_phase, kept + 5 * kLanes);
    }
  }

  // dS is the real part of the sum of residual(i) times the term's change. The phase's share needs
  // only the moments of one weight over the pixels, whatever the number of coefficients. If
  // `kWeakened`, it returns the gradient by q.
  template <typename Residual>
  Vector2 add_gradient(const Residual& residual, GradientSums& sums) {
    Floats edge_x = hn::Zero(kTag);
    Floats edge_y = edge_x;
    AmplitudeSums weakened(model_, q_, sign_);
    for (Index n = 0; n < count_; ++n) {
      float* kept = &kept_[kKept * kLanes * n];
      const Complexes product = multiply(residual(open_[n]), {load(kept), load(kept + kLanes)});
      const Floats amplitude = load(kept + 2 * kLanes);
      const Floats by_x = product.real * load(kept + 3 * kLanes);
      const Floats by_y = product.real * load(kept + 4 * kLanes);
      edge_x = edge_x + by_x;
      edge_y = edge_y + by_y;
      store(hn::Neg(product.imag * amplitude), kept);
      if constexpr (kWeakened) {
        const Floats x = load(&pixels_.x[open_[n]]);
        const Floats y = load(&pixels_.y[open_[n]]);
        weakened.add(x, y, product.real * amplitude, product.real * load(kept + 5 * kLanes),
                     hn::MulAdd(by_x, x, by_y * y));
      }
    }
    // Two passes, because 21 sums do not fit in registers.
    Polynomial moments = Polynomial::Zero();
    sum_moments<0, 2>(moments);
    sum_moments<2, kChiDegree>(moments);
    sums.by_monomial += sideband_phase_adjoint(moments, q_, sign_);
    // The aperture turns with the detector, so it sees only the shift turn.
    const Vector2 edge(sum_lanes(edge_x), sum_lanes(edge_y));
    sums.others[kRotation] += sign_ * edge.dot(Vector2(-q_[1], q_[0])) +
                              rotation_rate(theta_).cwiseProduct(moments).sum();
    if constexpr (!kWeakened) return Vector2::Zero();
    return weakened.add_to(sums.others, edge) - sign_ * edge -
           sum_of_slopes(sign_ * theta_ + chi_, moments);
  }

 private:
  static constexpr Index kKept = kWeakened ? 6 : 5;

  // The gradient through the envelope and the rim.
  class AmplitudeSums {
   public:
    AmplitudeSums(const Model& model, const Vector2& q, double sign)
        : model_(model),
          q_(q),
          sign_(sign),
          envelope_(model, q, sign),
          depth_(splat(model.depth)),
          spread_(splat(-4 * model.spread)) {
      std::ranges::fill(sums_, hn::Zero(kTag));
    }

    HWY_INLINE void add(Floats x, Floats y, Floats by_log_amplitude, Floats by_depth_phase,
                        Floats outwards) {
      const Floats lever = envelope_.lever(x, y);
      const Floats levered = by_log_amplitude * lever;
      const Floats by_lever = hn::MulAdd(depth_, by_depth_phase, spread_ * levered);
      sums_[kDepthPhase] = sums_[kDepthPhase] + by_depth_phase;
      sums_[kDepthLever] = hn::MulAdd(by_depth_phase, lever, sums_[kDepthLever]);
      sums_[kLeverSquared] = hn::MulAdd(levered, lever, sums_[kLeverSquared]);
      sums_[kLever] = sums_[kLever] + by_lever;
      sums_[kLeverX] = hn::MulAdd(by_lever, x, sums_[kLeverX]);
      sums_[kLeverY] = hn::MulAdd(by_lever, y, sums_[kLeverY]);
      sums_[kOutwards] = sums_[kOutwards] + outwards;
    }

    // Returns the envelope's part of the gradient by q.
    HWY_INLINE Vector2 add_to(Gradient& gradient, const Vector2& edge) const {
      const double by_depth_phase = sum_lanes(sums_[kDepthPhase]);
      const Vector2 moment(sum_lanes(sums_[kLeverX]), sum_lanes(sums_[kLeverY]));
      gradient[kRotation] += q_[1] * moment[0] - q_[0] * moment[1];
      gradient[kDepth] += sum_lanes(sums_[kDepthLever]) - by_depth_phase * q_.dot(model_.tilt);
      gradient.segment<2>(kTilt) -= model_.depth * by_depth_phase * q_;
      gradient[kSpread] -= 2 * sum_lanes(sums_[kLeverSquared]);
      gradient[kRim] -= (sum_lanes(sums_[kOutwards]) - sign_ * edge.dot(q_)) / (1 + model_.rim);
      return moment - sign_ * sum_lanes(sums_[kLever]) * q_ -
             model_.depth * by_depth_phase * model_.tilt;
    }

   private:
    enum { kDepthPhase, kDepthLever, kLeverSquared, kLever, kLeverX, kLeverY, kOutwards, kSums };

    const Model& model_;
    const Vector2& q_;
    double sign_;
    Envelope::OverPixels envelope_;
    Floats depth_;
    Floats spread_;
    Floats sums_[kSums];
  };

  // The sums of weight * x^i y^j for i from kFirst to kEnd - 1.
  template <int kFirst, int kEnd>
  HWY_INLINE void sum_moments(Polynomial& moments) const {
    Floats sums[kChiDegree][kChiDegree];
    for (auto& row : sums) std::ranges::fill(row, hn::Zero(kTag));
    for (Index n = 0; n < count_; ++n) {
      const Floats x = load(&pixels_.x[open_[n]]);
      const Floats y = load(&pixels_.y[open_[n]]);
      Floats weight = load(&kept_[kKept * kLanes * n]);
#pragma GCC unroll 6
      for (int i = 0; i < kEnd; ++i, weight = weight * x) {
        if (i < kFirst) continue;
        sums[i][0] = sums[i][0] + weight;
        Floats power = y;
#pragma GCC unroll 6
        for (int j = 1; i + j < kChiDegree; ++j, power = power * y) {
          sums[i][j] = hn::MulAdd(weight, power, sums[i][j]);
        }
      }
    }
#pragma GCC unroll 6
    for (int i = kFirst; i < kEnd; ++i) {
#pragma GCC unroll 6
      for (int j = 0; i + j < kChiDegree; ++j) moments(i, j) = sum_lanes(sums[i][j]);
    }
  }

  const TurnedPixels& pixels_;
  const Model& model_;
  const Polynomial& chi_;
  double sign_;
  Buffer<Index> open_;
  Buffer<float> kept_;
  Index count_ = 0;
  Vector2 q_;
  Polynomial theta_;
};

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
