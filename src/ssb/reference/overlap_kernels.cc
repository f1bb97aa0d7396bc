#include "core/fft.h"
#include "ssb/reference/detector.h"

namespace assay::ssb::reference {
namespace {

class AtOneFrequency final : public OverlapKernels {
 public:
  AtOneFrequency(const Pixels& pixels, Model model)
      : pixels_(pixels),
        model_(std::move(model)),
        canvas_(pixels),
        detector_(canvas_, model_),
        grid_(pixels),
        fft_(Fft<double>::plane(grid_.shape, grid_.shape.columns, FftSign::forward)) {}

  void find_transfer(std::span<const Vector2> frequencies, Absorption absorption,
                     Transfer& result) const override {
    const Index count = std::ssize(frequencies);
    const bool both = absorption == Absorption::fitted;
    Eigen::MatrixXcd weights(pixels_.positions.size(), both ? 2 * count : count);
    Eigen::MatrixXcd responses(weights.rows(), weights.cols());
    for (Index i = 0; i < count; ++i) {
      const Eigen::MatrixXcd terms = both_sidebands(frequencies[i]);
      const Eigen::MatrixXcd seen =
          model_.blur == 0 ? terms : detector_.record(detector_.sidebands_at(frequencies[i]));
      weights.col(i) = terms.col(0) - terms.col(1);
      responses.col(i) = seen.col(0) - seen.col(1);
      if (both) {
        weights.col(count + i) = terms.col(0) + terms.col(1);
        responses.col(count + i) = seen.col(0) + seen.col(1);
      } else {
        responses.col(i) += Complex(0, model_.amplitude_contrast) * (seen.col(0) + seen.col(1));
      }
    }
    result = {weights.adjoint().lazyProduct(weights), weights.adjoint().lazyProduct(responses)};
  }

  [[nodiscard]] Eigen::Vector2cd deconvolve(std::span<const Complex> values, const Vector2& q,
                                            double epsilon) const override {
    const Eigen::MatrixXcd terms = both_sidebands(q);
    const Eigen::ArrayXcd measured = transformed(values.data());
    Eigen::Vector2cd sums;
    for (const Index side : {0, 1}) {
      const Eigen::ArrayXcd x = transformed(terms.col(side).data());
      sums[side] = (x.conjugate() * measured / (x.abs2() + epsilon)).sum();
    }
    return sums;
  }

 private:
  [[nodiscard]] Eigen::MatrixXcd both_sidebands(const Vector2& q) const {
    Eigen::MatrixXcd terms(pixels_.positions.size(), 2);
    for (Index b = 0; b < terms.rows(); ++b) {
      terms.row(b) =
          sidebands(model_, to_scan_axes(model_, pixels_.positions[b]), q, pixels_.aperture);
    }
    return terms;
  }

  [[nodiscard]] Eigen::ArrayXcd transformed(const Complex* values) const {
    Eigen::ArrayXcd plane = Eigen::ArrayXcd::Zero(grid_.shape.size());
    for (const Index cell : grid_.cells) plane[cell] = *values++;
    fft_(plane.data());
    return plane;
  }

  const Pixels& pixels_;
  Model model_;
  Canvas canvas_;
  Detector detector_;
  PixelGrid grid_;
  Fft<double> fft_;
};

}  // namespace

std::unique_ptr<OverlapKernels> make_overlap_kernels(const Pixels& pixels, const Model& model) {
  return std::make_unique<AtOneFrequency>(pixels, model);
}

}  // namespace assay::ssb::reference
