#include <algorithm>
#include <numeric>
#include <utility>

#include "core/numbers.h"
#include "ssb/cpu/corrected_sum.h"
#include "ssb/cpu/sample_kernels.h"
#include "ssb/cpu/spectrum.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ssb/cpu/backend.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ssb/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ssb::cpu::HWY_NAMESPACE {

// `sums` has `length` powers, then the real and the imaginary projections for each weight.
void add_power(Line line, Index length, std::span<const float> weights, float* sums) {
  for (Index i = 0; i < length; i += kLanes) {
    const Complexes value{load(line.real + i), load(line.imag + i)};
    float* sum = sums + i;
    store(load(sum) + norm(value), sum);
    for (const float weight : weights) {
      for (const Floats part : {value.real, value.imag}) {
        sum += length;
        store(hn::MulAdd(part, splat(weight), load(sum)), sum);
      }
    }
  }
}

}  // namespace assay::ssb::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ssb::cpu {
namespace {

HWY_EXPORT(add_power);

class CpuBackend final : public Backend {
 public:
  CpuBackend(Context& context, const CleanScan& scan, const Geometry& geometry)
      : context_(context), geometry_(geometry), spectrum_(context, scan) {}

  [[nodiscard]] Image<double> residual_power(std::span<const Index> pixels,
                                             const Eigen::MatrixXd& nuisances) const override {
    const Index length = spectrum_.padded_length();
    const Index per_line = length * (1 + 2 * nuisances.cols());
    const Eigen::MatrixXf weights = nuisances.transpose().cast<float>();
    const std::vector<double> sums =
        spectrum_.sum_over(context_, pixels, per_line * spectrum_.line_count(),
                           [&](Index i, Spectrum::Reader& reader, float* part) {
                             const std::span own(weights.col(i).data(), weights.rows());
                             for (Index column = 0; column < spectrum_.line_count(); ++column) {
                               HWY_DYNAMIC_DISPATCH(add_power)
                               (reader.line(column), length, own, part + column * per_line);
                             }
                           });

    Image<double> power({geometry_.scan.rows, spectrum_.line_count()});
    for (Index column = 0; column < power.shape.columns; ++column) {
      for (Index row = 0; row < power.shape.rows; ++row) {
        const double* sum = &sums[column * per_line + row];
        double left = sum[0];
        for (Index part = length; part < per_line; part += length) left -= square(sum[part]);
        power(row, column) = std::max(left, 0.0);
      }
    }
    return power;
  }

  [[nodiscard]] Eigen::MatrixXcd gather(std::span<const Bin> bins) const override {
    std::vector<Index> order(bins.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index i) { return bins[i].column; });
    Eigen::MatrixXcd values(geometry_.pixels.positions.size(), bins.size());
    // Each pixel writes to every column.
    prefer_huge_pages_within(values.data(), values.size() * Index{sizeof(values(0))});
    spectrum_.for_each(context_, [&](Index pixel, Spectrum::Reader& reader) {
      Index loaded = -1;
      Line line{};
      for (const Index i : order) {
        const auto [row, column] = bins[i];
        if (std::exchange(loaded, column) != column) line = reader.line(column);
        values(pixel, i) = {line.real[row], line.imag[row]};
      }
    });
    return values;
  }

  [[nodiscard]] bool gathers_in_place() const override { return spectrum_.is_kept(); }

  [[nodiscard]] std::unique_ptr<SampleKernels> prepare(const Samples& samples) const override {
    return make_sample_kernels(context_, samples);
  }

  [[nodiscard]] std::unique_ptr<InstrumentKernels> prepare_instrument(
      const Samples& samples, Absorption absorption) const override {
    return make_instrument_kernels(context_, samples, absorption);
  }

  [[nodiscard]] std::unique_ptr<OverlapKernels> overlaps(const Model& model) const override {
    return make_overlap_kernels(geometry_.pixels, model);
  }

  [[nodiscard]] Image<std::complex<double>> corrected_sum(const Model& model, Index factor,
                                                          std::span<const Index> pixels,
                                                          Weight weight) const override {
    return cpu::corrected_sum(context_, spectrum_, geometry_.strained(model), model, factor, pixels,
                              weight);
  }

  [[nodiscard]] PhaseMoments phase_moments(const Model& model, Index factor) const override {
    return cpu::phase_moments(context_, spectrum_, geometry_.strained(model), model, factor);
  }

 private:
  Context& context_;
  const Geometry& geometry_;
  Spectrum spectrum_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  return std::make_unique<CpuBackend>(context, scan, geometry);
}

}  // namespace assay::ssb::cpu
#endif
