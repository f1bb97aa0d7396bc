#include <algorithm>
#include <cmath>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/reference/overlap.h"

namespace assay::ssb::reference {
namespace {

class ReferenceBackend final : public Backend {
 public:
  ReferenceBackend(Context& context, const CleanScan& scan, const Geometry& geometry)
      : context_(context), scan_(scan), geometry_(geometry), spectra_(scan.pixels.size()) {
    require_memory("the reference backend's spectrum",
                   static_cast<double>(scan.bytes + Index{sizeof(Complex)} * geometry.scan.size() *
                                                        std::ssize(spectra_)),
                   context.memory_limit());
    const auto fft = Fft<double>::plane(geometry.scan, geometry.scan.columns, FftSign::forward);
    context.for_each(std::ssize(spectra_),
                     [&](Index b) { spectra_[b] = spectrum(scan.pixels[b], fft); });
  }

  [[nodiscard]] Image<double> residual_power(std::span<const Index> pixels,
                                             const Eigen::MatrixXd& nuisances) const override {
    Image<double> power({geometry_.scan.rows, geometry_.scan.columns / 2 + 1});
    context_.for_each(power.shape.rows, [&](Index row) {
      Eigen::MatrixXd values(pixels.size(), 2);
      for (Index column = 0; column < power.shape.columns; ++column) {
        for (Index i = 0; i < values.rows(); ++i) {
          const Complex value = spectra_[pixels[i]](row, column);
          values.row(i) << value.real(), value.imag();
        }
        power(row, column) = (values - nuisances * (nuisances.transpose() * values)).squaredNorm();
      }
    });
    return power;
  }

  [[nodiscard]] Eigen::MatrixXcd gather(std::span<const Bin> bins) const override {
    Eigen::MatrixXcd values(spectra_.size(), bins.size());
    for (Index b = 0; b < values.rows(); ++b) {
      for (Index i = 0; i < values.cols(); ++i)
        values(b, i) = spectra_[b](bins[i].row, bins[i].column);
    }
    return values;
  }

  [[nodiscard]] std::unique_ptr<SampleKernels> prepare(const Samples& samples) const override {
    return make_sample_kernels(context_, samples);
  }

  [[nodiscard]] Image<Complex> corrected_sum(const Model& model, Index factor,
                                             std::span<const Index> pixels) const override {
    const Shape scan = geometry_.scan;
    Image<Complex> sum({factor * scan.rows, factor * scan.columns});
    context_.for_each(sum.shape.rows, [&](Index row) {
      for (const Index b : pixels) {
        const Vector2 k = to_scan_axes(model, geometry_.pixels.positions[b]);
        for (Index column = 0; column < sum.shape.columns; ++column) {
          const Vector2 q = geometry_.frequency_step.cwiseProduct(point(
              signed_frequency(row, sum.shape.rows), signed_frequency(column, sum.shape.columns)));
          const Complex gamma = overlap(model.coefficients, k, q, geometry_.pixels.width);
          if (gamma == 0.0 || (row % scan.rows == 0 && column % scan.columns == 0)) continue;
          sum(row, column) += spectra_[b](row % scan.rows, column % scan.columns) *
                              std::conj(gamma) / std::max(std::abs(gamma), kSmallestOverlap) /
                              static_cast<double>(pixels.size());
        }
      }
    });
    return sum;
  }

 private:
  [[nodiscard]] double intensity(const DiskPixel& pixel, Index row, Index column) const {
    if (std::ranges::binary_search(scan_.bad_frames, row * geometry_.scan.columns + column)) {
      return pixel.mean;
    }
    const Vector2 position = point(pixel.row, pixel.column) + scan_.descan.at(row, column);
    double sum = 0;
    for (Index corner = 0; corner < 4; ++corner) {
      const Index r = static_cast<Index>(std::floor(position[0])) + corner / 2;
      const Index c = static_cast<Index>(std::floor(position[1])) + corner % 2;
      const Index offset = scan_.slot(r, c, pixel) * scan_.store.slot_stride + column;
      const double weight = (1 - (position - point(r, c)).array().abs()).prod();
      scan_.store.visit_row(row, [&](const auto* values) { sum += weight * values[offset]; });
    }
    return sum;
  }

  [[nodiscard]] Image<Complex> spectrum(const DiskPixel& pixel, const Fft<double>& fft) const {
    Image<Complex> image(geometry_.scan);
    const double scale = scan_.level * static_cast<double>(image.shape.size());
    for (Index row = 0; row < image.shape.rows; ++row) {
      for (Index column = 0; column < image.shape.columns; ++column) {
        image(row, column) = intensity(pixel, row, column) / scale;
      }
    }
    fft(image.values.data());
    return image;
  }

  Context& context_;
  const CleanScan& scan_;
  const Geometry& geometry_;
  std::vector<Image<Complex>> spectra_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  return std::make_unique<ReferenceBackend>(context, scan, geometry);
}

}  // namespace assay::ssb::reference
