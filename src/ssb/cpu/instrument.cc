#include "ssb/cpu/instrument.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/instrument.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/kept_sideband-inl.h"
#include "ssb/cpu/planes-inl.h"

// The planes hold conj T1 and -conj T2, as the search's kernel does, and `weights` are their
// conjugates' factors.
HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {
namespace {

class SampleFitter {
 public:
  SampleFitter(const CanvasSamples& samples, const InstrumentState& state, Planes& planes)
      : samples_(samples),
        state_(state),
        planes_(planes),
        size_(state.cells.x.size()),
        stride_(samples.canvas.stride),
        taps_(state.blur.taps),

        sidebands_{KeptSideband<true>(state.cells, state.model, state.chi, 1),
                   KeptSideband<true>(state.cells, state.model, state.chi, -1)} {}

  // Leaves what the model does not explain in the plane kResidual.
  double fit(const PackedSample& sample, Factors& factors) {
    for (const Index side : {0, 1}) {
      const Plane seen = planes_[kSeen + side];
      clear(seen, size_);
      sidebands_.at(side).add_to(state_.model.strain() * sample.frequency, seen.real, seen.imag);
      record(seen);
    }
    const double agreement = solve(sample, factors);
    const Complexes first = splat(-weights_[0]);
    const Complexes second = splat(-weights_[1]);
    const Plane behind = planes_[kSeen];
    const Plane ahead = planes_[kSeen + 1];
    const Plane residual = planes_[kResidual];
    for (Index i = 0; i < size_; i += kLanes) {
      const Complexes left = multiply_add(first, conjugate(load(behind, i)),
                                          {load(&sample.real[i]), load(&sample.imag[i])});
      store(multiply_add(second, conjugate(load(ahead, i)), left), residual, i);
    }
    return agreement;
  }

  // Of the sample that was fitted last. It blurs the residual back onto the sidebands.
  void add_gradient(const Vector2& nominal, GradientSums& sums) {
    const Plane residual = planes_[kResidual];
    weigh(residual);
    if (taps_.reach > 0) blur(residual, planes_[kScratch], size_, taps_, stride_);
    Vector2 by_frequency = Vector2::Zero();
    for (const Index side : {0, 1}) {
      const Complexes gain = splat(2.0 * std::conj(weights_.at(side)));
      by_frequency += sidebands_.at(side).add_gradient(
          [&](Index i) HWY_ATTR { return multiply(gain, load(residual, i)); }, sums);
    }
    sums.others.tail<3>() += state_.model.through_strain(by_frequency * nominal.transpose());
  }

  enum { kSeen = 0, kResidual = 2, kScratch, kPlanes };

 private:
  void weigh(Plane plane) const {
    for (Index i = 0; i < size_; i += kLanes)
      store(scale(load(plane, i), load(&samples_.weights[i])), plane, i);
  }

  // Blurs a sideband, weighs it as the samples are, and projects the nuisances out.
  void record(Plane seen) {
    if (taps_.reach > 0) blur(seen, planes_[kScratch], size_, taps_, stride_);

    weigh(seen);
    for (const Eigen::ArrayXf& nuisance : samples_.nuisances) {
      Complexes sum{hn::Zero(kTag), hn::Zero(kTag)};
      for (Index i = 0; i < size_; i += kLanes)
        sum = plus(sum, scale(load(seen, i), load(&nuisance[i])));
      const Complexes share = splat(sum_lanes(sum));
      for (Index i = 0; i < size_; i += kLanes)
        store(minus(load(seen, i), scale(share, load(&nuisance[i]))), seen, i);
    }
  }

  // The sums are taken of Gamma and of T1 + T2, so that no near cancellation is left for later.
  double solve(const PackedSample& sample, Factors& factors) {
    const Floats zero = hn::Zero(kTag);
    Complexes of_phase{zero, zero};
    Complexes of_amplitude = of_phase;
    Complexes mixed = of_phase;
    Floats phase_norm = zero;
    Floats amplitude_norm = zero;
    const Plane behind = planes_[kSeen];
    const Plane ahead = planes_[kSeen + 1];
    for (Index i = 0; i < size_; i += kLanes) {
      const Complexes gamma = plus(load(behind, i), load(ahead, i));
      const Complexes both = minus(load(behind, i), load(ahead, i));
      const Complexes value{load(&sample.real[i]), load(&sample.imag[i])};
      of_phase = plus(of_phase, multiply(gamma, value));
      of_amplitude = plus(of_amplitude, multiply(both, value));
      mixed = plus(mixed, multiply(gamma, conjugate(both)));
      phase_norm = phase_norm + norm(gamma);
      amplitude_norm = amplitude_norm + norm(both);
    }
    const double ridge = 2 * kFactorRidge * static_cast<double>(samples_.canvas.places.size());
    const double norm = sum_lanes(phase_norm) + ridge;
    const std::complex<double> sum = sum_lanes(of_phase);
    const std::complex<double> mimic = sum_lanes(mixed) / norm;
    factors = {};
    if (samples_.absorption == Absorption::fitted) {
      factors.amplitude_norm =
          std::max(ridge, sum_lanes(amplitude_norm) + ridge - std::norm(mimic) * norm);
      factors.log_amplitude =
          (sum_lanes(of_amplitude) - std::conj(mimic) * sum) / factors.amplitude_norm;
    }
    const std::complex<double> i_phase = sum / norm - mimic * factors.log_amplitude;
    factors.phase = i_phase * std::complex(0.0, -1.0);
    weights_ = {i_phase + factors.log_amplitude, i_phase - factors.log_amplitude};
    return std::norm(sum) / norm + factors.amplitude_norm * std::norm(factors.log_amplitude);
  }

  const CanvasSamples& samples_;
  const InstrumentState& state_;
  Planes& planes_;
  Index size_;
  Index stride_;
  Taps taps_;

  std::array<KeptSideband<true>, 2> sidebands_;
  std::array<std::complex<double>, 2> weights_;
};

Planes& made_ready(Planes& planes, const CanvasSamples& samples) {
  if (planes.count() == 0)
    planes = {SampleFitter::kPlanes, samples.weights.size(), samples.canvas.stride};
  return planes;
}

}  // namespace

Gradient fit_samples(const CanvasSamples& samples, const InstrumentState& state, Index first,
                     Index end, Planes& planes, Agreement& result) {
  SampleFitter fitter(samples, state, made_ready(planes, samples));
  GradientSums sums;
  for (Index i = first; i < end; ++i) {
    result.by_sample[i] = fitter.fit(samples.list[i], result.factors[i]);
    fitter.add_gradient(samples.list[i].frequency, sums);
  }
  return sums.total();
}

void write_fitted(const CanvasSamples& samples, const InstrumentState& state, Index i,
                  Planes& planes, std::complex<double>* out) {
  const PackedSample& sample = samples.list[i];
  Factors factors;
  SampleFitter(samples, state, made_ready(planes, samples)).fit(sample, factors);
  const Plane residual = planes[SampleFitter::kResidual];
  for (const Index cell : samples.canvas.places)
    *out++ = {sample.real[cell] - residual.real[cell], sample.imag[cell] - residual.imag[cell]};
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(fit_samples);
HWY_EXPORT(write_fitted);

class WithInstrument final : public InstrumentKernels {
 public:
  WithInstrument(Context& context, const Samples& samples, Absorption absorption)
      : context_(context), samples_(context, samples, absorption) {}

  [[nodiscard]] Agreement agreement(const Model& model) const override {
    constexpr Index kSamplesPerTask = 4;
    const InstrumentState state(samples_.canvas, model);
    const Index count = std::ssize(samples_.list);
    Agreement result;
    result.by_sample.resize(count);
    result.factors.resize(count);
    std::vector<Gradient> parts(divide_up(count, kSamplesPerTask));
    context_.for_each(std::ssize(parts), [&](Index task) {
      const Index first = task * kSamplesPerTask;
      parts[task] = HWY_DYNAMIC_DISPATCH(fit_samples)(samples_, state, first,
                                                      std::min(first + kSamplesPerTask, count),
                                                      planes_.local(), result);
    });
    for (const double part : result.by_sample) result.total += part;
    for (const Gradient& part : parts) result.gradient += part;
    return result;
  }

  [[nodiscard]] Eigen::MatrixXcd fitted(const Model& model) const override {
    const InstrumentState state(samples_.canvas, model);
    Eigen::MatrixXcd values(samples_.canvas.places.size(), samples_.list.size());
    context_.for_each(values.cols(), [&](Index i) {
      HWY_DYNAMIC_DISPATCH(write_fitted)(samples_, state, i, planes_.local(), values.col(i).data());
    });
    return values;
  }

 private:
  Context& context_;
  CanvasSamples samples_;
  PerThread<Planes> planes_;
};

}  // namespace

Eigen::ArrayXf spread_over(const Canvas& canvas, const Eigen::VectorXd& values) {
  Eigen::ArrayXf cells =
      Eigen::ArrayXf::Zero(round_up(std::ssize(canvas.cells.positions), kMaxLanes));
  for (Index i = 0; i < values.size(); ++i) cells[canvas.places[i]] = static_cast<float>(values[i]);
  return cells;
}

CanvasSamples::CanvasSamples(Context& context, const Samples& samples, Absorption absorption)
    : canvas(samples.pixels),
      absorption(absorption),
      weights(spread_over(canvas, samples.weights)) {
  for (const auto& nuisance : samples.nuisances.colwise())
    nuisances.push_back(spread_over(canvas, nuisance));
  list.resize(samples.list.size());
  context.for_each(std::ssize(list), [&](Index i) {
    const Sample& sample = samples.list[i];
    list[i] = {sample.frequency, spread_over(canvas, sample.values->real()),
               spread_over(canvas, sample.values->imag())};
  });
}

InstrumentState::InstrumentState(const Canvas& canvas, const Model& model)
    : model(model),
      cells(canvas.cells, model),
      chi(to_polynomial(model.coefficients)),
      blur(model.blur) {}

std::unique_ptr<InstrumentKernels> make_instrument_kernels(Context& context, const Samples& samples,
                                                           Absorption absorption) {
  return std::make_unique<WithInstrument>(context, samples, absorption);
}

}  // namespace assay::ssb::cpu
#endif
