#include "ssb/reference/overlap.h"

namespace assay::ssb::reference {
namespace {

class OnSamples final : public SampleKernels {
 public:
  OnSamples(Context& context, Samples samples) : context_(context), samples_(std::move(samples)) {}

  [[nodiscard]] Agreement agreement(const Model& given) const override {
    const Model model{given.coefficients, given.rotation, given.transposed, given.depth,
                      given.tilt};
    Agreement result;
    context_.fold_in_order(
        std::ssize(samples_.list), [&](Index i) { return agreement_of(samples_.list[i], model); },
        [&](Index, const Agreement& part) {
          result.total += part.total;
          result.by_sample.push_back(part.total);
          result.gradient.head<kSpread>() += part.gradient.head<kSpread>();
        });
    return result;
  }

  [[nodiscard]] std::vector<Image<float>> tables(Index first, Index count, const Model& base,
                                                 const TableGrid& grid) const override {
    std::vector<Image<float>> result;
    for (Index i = first; i < first + count; ++i)
      result.push_back(table(samples_.list[i], base.thin().ideal(), grid));
    return result;
  }

 private:
  [[nodiscard]] Agreement agreement_of(const Sample& sample, const Model& model) const {
    const auto& [positions, aperture] = samples_.pixels;
    const Vector2& q = sample.frequency;
    const Eigen::VectorXcd& measured = *sample.values;
    Eigen::VectorXcd gamma(measured.size());
    for (Index b = 0; b < gamma.size(); ++b) {
      gamma[b] = overlap(model, to_scan_axes(model, positions[b]), q, aperture);
    }
    Agreement result;
    if (gamma.squaredNorm() < kSmallestNorm) return result;
    const Complex scale = gamma.dot(measured) / gamma.squaredNorm();
    result.total = std::norm(scale) * gamma.squaredNorm();

    for (Index b = 0; b < gamma.size(); ++b) {
      const Vector2 k = to_scan_axes(model, positions[b]);
      const ComplexGradient d_gamma = sideband_gradient(model, k, q, 1, aperture) -
                                      sideband_gradient(model, k, q, -1, aperture).conjugate();
      result.gradient +=
          2 * (std::conj(scale) * (measured[b] - scale * gamma[b]) * d_gamma.conjugate()).real();
    }
    return result;
  }

  // The added aberrations multiply each sideband's conjugate by exp(-2i (k -+ q/2).M q), which is
  // a product of one factor for t and one for v.
  [[nodiscard]] Image<float> table(const Sample& sample, const Model& base,
                                   const TableGrid& grid) const {
    const auto& [positions, aperture] = samples_.pixels;
    const Vector2& q = sample.frequency;
    const auto powers = [&](double phase, Index reach) {
      Eigen::VectorXcd factors(2 * reach + 1);
      for (Index i = -reach; i <= reach; ++i) {
        factors[i + reach] = std::polar(1.0, -2 * grid.pitch * phase * static_cast<double>(i));
      }
      return factors;
    };
    const Shape shape = grid.shape();
    Eigen::MatrixXcd numerator = Eigen::MatrixXcd::Zero(shape.columns, shape.rows);
    Eigen::ArrayXd denominator = Eigen::ArrayXd::Zero(shape.columns);
    const Eigen::VectorXcd half_step = powers(q.squaredNorm() / 2, grid.along);
    for (std::size_t b = 0; b < positions.size(); ++b) {
      const Vector2 k = to_scan_axes(base, positions[b]);
      const Eigen::Vector2cd terms = sidebands(base, k, q, aperture).conjugate();
      if (terms.isZero(0)) continue;
      const Eigen::VectorXcd conjugate_gamma =
          powers(k.dot(q), grid.along)
              .cwiseProduct(terms[0] * half_step.conjugate() - terms[1] * half_step);
      numerator.noalias() += (*sample.values)[static_cast<Index>(b)] * conjugate_gamma *
                             powers(k[1] * q[0] - k[0] * q[1], grid.across).transpose();
      denominator += conjugate_gamma.array().abs2();
    }
    Image<float> result(shape);
    for (Index v = 0; v < shape.rows; ++v) {
      for (Index t = 0; t < shape.columns; ++t) {
        if (denominator[t] < kSmallestNorm) continue;
        result(v, t) = static_cast<float>(std::norm(numerator(t, v)) / denominator[t]);
      }
    }
    return result;
  }

  Context& context_;
  Samples samples_;
};

}  // namespace

std::unique_ptr<SampleKernels> make_sample_kernels(Context& context, const Samples& samples) {
  return std::make_unique<OnSamples>(context, samples);
}

}  // namespace assay::ssb::reference
