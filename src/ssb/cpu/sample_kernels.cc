#include "ssb/cpu/sample_kernels.h"

#include <algorithm>

#include "core/numbers.h"
#include "ssb/cpu/lanes.h"

namespace assay::ssb::cpu {
namespace {

Eigen::ArrayXf padded_zeros(Index count) {
  return Eigen::ArrayXf::Zero(round_up(count, kMaxLanes));
}

class OnSamples final : public SampleKernels {
 public:
  OnSamples(Context& context, const Samples& samples) : context_(context), pixels_(samples.pixels) {
    const Index count = std::ssize(pixels_.positions);
    samples_.resize(samples.list.size());
    context.for_each(std::ssize(samples_), [&](Index i) {
      const Sample& sample = samples.list[i];
      PackedSample& packed =
          samples_[i] = {sample.frequency, padded_zeros(count), padded_zeros(count)};
      packed.real.head(count) = sample.values->real().cast<float>();
      packed.imag.head(count) = sample.values->imag().cast<float>();
    });
  }

  [[nodiscard]] Agreement agreement(const Model& model) const override {
    return measure_agreement(context_, TurnedPixels(pixels_, model), samples_, model.ideal());
  }

  [[nodiscard]] std::vector<Image<float>> tables(Index first, Index count, const Model& base,
                                                 const TableGrid& grid) const override {
    return make_tables(TurnedPixels(pixels_, base), std::span(samples_).subspan(first, count), base,
                       grid);
  }

 private:
  Context& context_;
  Pixels pixels_;
  std::vector<PackedSample> samples_;
};

}  // namespace

TurnedPixels::TurnedPixels(const Pixels& pixels, const Model& model)
    : x(padded_zeros(std::ssize(pixels.positions))),
      y(x),
      amplitude(x),
      aperture(pixels.aperture),
      to_scan(model.detector_to_scan()) {
  for (Index i = 0; i < std::ssize(pixels.positions); ++i) {
    const Vector2 k = to_scan * pixels.positions[i];
    x[i] = static_cast<float>(k[0]);
    y[i] = static_cast<float>(k[1]);
    amplitude[i] = aperture.measured ? static_cast<float>(aperture(pixels.positions[i])) : 1;
  }
  if (aperture.measured) return;
  const Eigen::ArrayXf radius = (x.square() + y.square()).sqrt();
  amplitude *= ((1 - radius) * static_cast<float>(1 / aperture.width) + 0.5F).max(0).min(1);
}

std::unique_ptr<SampleKernels> make_sample_kernels(Context& context, const Samples& samples) {
  return std::make_unique<OnSamples>(context, samples);
}

}  // namespace assay::ssb::cpu
