#include <algorithm>

#include "core/memory.h"
#include "ssb/cpu/sample_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/agreement.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/kept_sideband-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

template <bool kWeakened>
Gradient add_samples_of(const TurnedPixels& pixels, std::span<const PackedSample> samples,
                        const Model& model, const Polynomial& chi, double* by_sample) {
  const Index size = pixels.x.size();
  KeptSideband<kWeakened> behind(pixels, model, chi, 1);
  KeptSideband<kWeakened> ahead(pixels, model, chi, -1);
  Buffer<float> planes(2 * size);  // conj Gamma, and then the residual
  float* real = planes.data();
  float* imag = real + size;
  GradientSums sums;
  for (const PackedSample& sample : samples) {
    std::fill_n(real, 2 * size, 0.0F);
    behind.add_to(sample.frequency, real, imag);
    ahead.add_to(sample.frequency, real, imag);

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
    const auto residual = [&](Index i) HWY_ATTR {
      return Complexes{load(real + i), load(imag + i)};
    };
    behind.add_gradient(residual, sums);
    ahead.add_gradient(residual, sums);
  }
  sums.others.tail<kParameters - kSpread>().setZero();
  return sums.total();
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
