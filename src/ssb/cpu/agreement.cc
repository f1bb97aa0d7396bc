#include <algorithm>

#include "core/memory.h"
#include "ssb/cpu/sample_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/agreement.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/sideband-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

// One term of conj Gamma, amplitude times phasor, kept for the gradient's pass.
template <bool kWeakened>
class KeptSideband {
 public:
  KeptSideband(const TurnedPixels& pixels, const Model& model, double sign)
      : pixels_(pixels),
        model_(model),
        sign_(sign),
        open_(pixels.x.size() / kLanes),
        kept_(kKept * pixels.x.size()) {}

  void add_to(const Polynomial& chi, const Vector2& q, float* real, float* imag) {
    theta_ = sideband_phase(chi, q, sign_);
    count_ = list_open_vectors(pixels_, sign_ * q, open_.data());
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
      store(amplitude.by_rotation, kept + 3 * kLanes);
      if constexpr (kWeakened) store(amplitude.by_depth_phase, kept + 4 * kLanes);
    }
  }

  // dS is the real part of the sum of `residual` times d(conj Gamma). The phase's share needs only
  // the moments of one weight over the pixels, whatever the number of coefficients.
  void add_gradient(const Vector2& q, const float* residual_real, const float* residual_imag,
                    Polynomial& by_monomial, Gradient& gradient) {
    Floats edge = hn::Zero(kTag);
    Envelope::GradientSums by_envelope;
    for (Index n = 0; n < count_; ++n) {
      float* kept = &kept_[kKept * kLanes * n];
      const Complexes product =
          multiply({load(residual_real + open_[n]), load(residual_imag + open_[n])},
                   {load(kept), load(kept + kLanes)});
      edge = hn::MulAdd(product.real, load(kept + 3 * kLanes), edge);
      store(hn::Neg(product.imag * load(kept + 2 * kLanes)), kept);
      if constexpr (kWeakened) {
        by_envelope.add(product.real * load(kept + 4 * kLanes), load(&pixels_.x[open_[n]]),
                        load(&pixels_.y[open_[n]]));
      }
    }
    if constexpr (kWeakened) by_envelope.add_to(gradient, model_, q, sign_);
    // Two passes, because 21 sums do not fit in registers.
    Polynomial moments = Polynomial::Zero();
    sum_moments<0, 2>(moments);
    sum_moments<2, kChiDegree>(moments);
    by_monomial += sideband_phase_adjoint(moments, q, sign_);
    gradient[kRotation] += sum_lanes(edge) + rotation_rate(theta_).cwiseProduct(moments).sum();
  }

 private:
  static constexpr Index kKept = kWeakened ? 5 : 4;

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
  double sign_;
  Buffer<Index> open_;
  Buffer<float> kept_;
  Index count_ = 0;
  Polynomial theta_;
};

template <bool kWeakened>
Gradient add_samples_of(const TurnedPixels& pixels, std::span<const PackedSample> samples,
                        const Model& model, const Polynomial& chi, double* by_sample) {
  const Index size = pixels.x.size();
  KeptSideband<kWeakened> behind(pixels, model, 1);
  KeptSideband<kWeakened> ahead(pixels, model, -1);
  Buffer<float> planes(2 * size);  // conj Gamma, and then the residual
  float* real = planes.data();
  float* imag = real + size;
  Polynomial by_monomial = Polynomial::Zero();
  Gradient gradient = Gradient::Zero();
  for (const PackedSample& sample : samples) {
    std::fill_n(real, 2 * size, 0.0F);
    behind.add_to(chi, sample.frequency, real, imag);
    ahead.add_to(chi, sample.frequency, real, imag);

    Complexes numerator{hn::Zero(kTag), hn::Zero(kTag)};
    Floats denominator = hn::Zero(kTag);
    for (Index i = 0; i < size; i += kLanes) {
      const Complexes gamma{load(real + i), load(imag + i)};
      const Complexes product = multiply({load(&sample.real[i]), load(&sample.imag[i])}, gamma);
      numerator = {numerator.real + product.real, numerator.imag + product.imag};
      denominator = denominator + norm(gamma);
    }
    const double d = sum_lanes(denominator);
    const std::complex<double> n(sum_lanes(numerator.real), sum_lanes(numerator.imag));
    const std::complex<double> c = d < kSmallestNorm ? 0 : n / d;
    *by_sample++ = std::norm(c) * d;

    // 2 conj(c) (G - c Gamma)
    const Complexes weight{splat(2 * c.real()), splat(-2 * c.imag())};
    const Floats power = splat(2 * std::norm(c));
    for (Index i = 0; i < size; i += kLanes) {
      const Complexes product = multiply({load(&sample.real[i]), load(&sample.imag[i])}, weight);
      store(hn::NegMulAdd(power, load(real + i), product.real), real + i);
      store(hn::MulAdd(power, load(imag + i), product.imag), imag + i);
    }
    behind.add_gradient(sample.frequency, real, imag, by_monomial, gradient);
    ahead.add_gradient(sample.frequency, real, imag, by_monomial, gradient);
  }
  gradient.head<kCoefficients>() = to_coefficient_gradient(by_monomial);
  return gradient;
}

}  // namespace

Gradient add_samples(const TurnedPixels& pixels, std::span<const PackedSample> samples,
                     const Model& model, const Polynomial& chi, double* by_sample) {
  if (Envelope::weakens(model)) return add_samples_of<true>(pixels, samples, model, chi, by_sample);
  return add_samples_of<false>(pixels, samples, model, chi, by_sample);
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {

HWY_EXPORT(add_samples);

Agreement measure_agreement(Context& context, const TurnedPixels& pixels,
                            std::span<const PackedSample> samples, const Model& model) {
  constexpr Index kSamplesPerTask = 8;
  const Polynomial chi = to_polynomial(model.coefficients);
  Agreement result;
  result.by_sample.resize(samples.size());
  std::vector<Gradient> parts(divide_up(std::ssize(samples), kSamplesPerTask));
  context.for_each(std::ssize(parts), [&](Index task) {
    const Index first = task * kSamplesPerTask;
    const auto some =
        samples.subspan(first, std::min(kSamplesPerTask, std::ssize(samples) - first));
    parts[task] =
        HWY_DYNAMIC_DISPATCH(add_samples)(pixels, some, model, chi, &result.by_sample[first]);
  });
  for (const double part : result.by_sample) result.total += part;
  for (const Gradient& part : parts) result.gradient += part;
  return result;
}

}  // namespace assay::ssb::cpu
#endif
