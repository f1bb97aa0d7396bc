#include <cmath>

#include "core/numbers.h"
#include "ssb/fit/tpe.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/densities.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The broad prior keeps every sum far from underflow, so no logarithm is needed until the end.
Image<double> evaluate_mixtures(std::span<const Mixture> mixtures, const Image<double>& points) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index count = points.shape.columns;
  const auto half_mass = [](double z) { return z > 6 ? 0.5 : std::erf(z) / 2; };
  std::vector<double> x(round_up(count, lanes));
  std::vector<double> sums;
  Image<double> result(points.shape);
  for (Index row = 0; row < points.shape.rows; ++row) {
    const Mixture& mixture = mixtures[row];
    std::copy_n(&points(row, 0), count, x.begin());
    sums.assign(x.size(), 0);
    for (std::size_t i = 0; i < mixture.means.size(); ++i) {
      const double mean = mixture.means[i];
      const double sharpness = 1 / (std::sqrt(2) * mixture.deviations[i]);
      const double inside = half_mass(mean * sharpness) + half_mass((1 - mean) * sharpness);
      const auto height = hn::Set(d, mixture.weights[i] * sharpness / (std::sqrt(kPi) * inside));
      for (Index j = 0; j < count; j += lanes) {
        const auto z = (hn::LoadU(d, &x[j]) - hn::Set(d, mean)) * hn::Set(d, sharpness);
        const auto exponent = hn::Max(hn::Neg(z * z), hn::Set(d, -100));  // subnormals are slow
        hn::StoreU(hn::MulAdd(height, hn::Exp(d, exponent), hn::LoadU(d, &sums[j])), d, &sums[j]);
      }
    }
    for (Index j = 0; j < count; ++j) result(row, j) = std::log(sums[j]);
  }
  return result;
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {

HWY_EXPORT(evaluate_mixtures);

Image<double> log_densities(std::span<const Mixture> mixtures, const Image<double>& points) {
  return HWY_DYNAMIC_DISPATCH(evaluate_mixtures)(mixtures, points);
}

}  // namespace assay::ssb::cpu
#endif
