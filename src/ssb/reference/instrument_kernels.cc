#include <Eigen/LU>

#include "ssb/reference/detector.h"

namespace assay::ssb::reference {
namespace {

class WithInstrument final : public InstrumentKernels {
 public:
  WithInstrument(Context& context, Samples samples, Absorption absorption)
      : context_(context),
        samples_(std::move(samples)),
        canvas_(samples_.pixels),
        absorption_(absorption) {}

  [[nodiscard]] Agreement agreement(const Model& model) const override {
    const Detector detector(canvas_, model);
    Agreement result;
    context_.fold_in_order(
        std::ssize(samples_.list),
        [&](Index i) {
          const SampleFit fit = fit_sample(samples_.list[i], model, detector);
          return std::pair(fit, gradient_of(samples_.list[i], fit, model, detector));
        },
        [&](Index, const std::pair<SampleFit, Gradient>& part) {
          result.total += result.by_sample.emplace_back(part.first.agreement);
          result.factors.push_back(part.first.factors);
          result.gradient += part.second;
        });
    return result;
  }

  [[nodiscard]] Eigen::MatrixXcd fitted(const Model& model) const override {
    const Detector detector(canvas_, model);
    Eigen::MatrixXcd values(canvas_.places.size(), samples_.list.size());
    context_.for_each(values.cols(), [&](Index i) {
      values.col(i) = fit_sample(samples_.list[i], model, detector).values;
    });
    return values;
  }

 private:
  struct SampleFit {
    double agreement;
    Factors factors;
    Eigen::Vector2cd weights;  // of T1 and T2

    Eigen::VectorXcd values;
  };

  [[nodiscard]] SampleFit fit_sample(const Sample& sample, const Model& model,
                                     const Detector& detector) const {
    const Eigen::MatrixXcd terms = detector.sidebands_at(model.strain() * sample.frequency);
    const Eigen::Matrix2cd mixing{{{0, 1}, 1}, {{0, -1}, 1}};  // from the factors to the weights
    Eigen::MatrixXcd columns =
        samples_.weights.asDiagonal() * detector.record(terms.lazyProduct(mixing));
    for (const auto& nuisance : samples_.nuisances.colwise()) {
      for (auto column : columns.colwise()) column -= nuisance * nuisance.dot(column);
    }
    if (absorption_ == Absorption::ignored) columns.col(1).setZero();

    Eigen::Matrix2cd normal = columns.adjoint().lazyProduct(columns);
    normal.diagonal().array() += 2 * kFactorRidge * static_cast<double>(columns.rows());
    const Eigen::Vector2cd sums = columns.adjoint().lazyProduct(*sample.values);
    const Eigen::Matrix2cd inverse = normal.inverse();
    const Eigen::Vector2cd factors = inverse * sums;
    const double amplitude_norm = absorption_ == Absorption::fitted ? 1 / inverse(1, 1).real() : 0;
    const Eigen::Vector2cd weights = mixing * factors;
    return {sums.dot(factors).real(),
            {factors[0], factors[1], amplitude_norm},
            weights,

            columns.lazyProduct(factors)};
  }

  // The factors are at their best, so their own change does not count.
  [[nodiscard]] Gradient gradient_of(const Sample& sample, const SampleFit& fit, const Model& model,
                                     const Detector& detector) const {
    const auto& [positions, aperture] = canvas_.cells;
    const Eigen::VectorXcd residual = *sample.values - fit.values;
    const Eigen::VectorXcd on_cells =
        detector.transposed_record(samples_.weights.asDiagonal() * residual);
    Gradient gradient = Gradient::Zero();
    for (Index cell = 0; cell < on_cells.size(); ++cell) {
      const Vector2 k = to_scan_axes(model, positions[cell]);
      const ComplexGradient change =
          fit.weights[0] * sideband_gradient(model, k, sample.frequency, 1, aperture) +
          fit.weights[1] * sideband_gradient(model, k, sample.frequency, -1, aperture).conjugate();
      gradient += 2 * (std::conj(on_cells[cell]) * change).real();
    }

    return gradient;
  }

  Context& context_;
  Samples samples_;
  Canvas canvas_;
  Absorption absorption_;
};

}  // namespace

std::unique_ptr<InstrumentKernels> make_instrument_kernels(Context& context, const Samples& samples,
                                                           Absorption absorption) {
  return std::make_unique<WithInstrument>(context, samples, absorption);
}

}  // namespace assay::ssb::reference
