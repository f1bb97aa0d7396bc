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
    const Index bytes = Index{sizeof(Complex)} * geometry.scan.size() * std::ssize(spectra_);
    context.memory().leave_room("the reference backend's spectrum", bytes);
    const auto fft = Fft<double>::plane(geometry.scan, geometry.scan.columns, FftSign::forward);
    scan.for_each_pixel(context, [&](Index b) { spectra_[b] = spectrum(scan.pixels[b], fft); });
    reserved_ = context.memory().reserve(bytes);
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

  [[nodiscard]] std::unique_ptr<InstrumentKernels> prepare_instrument(
      const Samples& samples, Absorption absorption) const override {
    return make_instrument_kernels(context_, samples, absorption);
  }

  [[nodiscard]] std::unique_ptr<OverlapKernels> overlaps(const Model& model) const override {
    return make_overlap_kernels(geometry_.pixels, model);
  }

  [[nodiscard]] Image<Complex> corrected_sum(const Model& model, Index factor,
                                             std::span<const Index> pixels,
                                             Weight weight) const override {
    Image<Complex> sum({factor * geometry_.scan.rows, factor * geometry_.scan.columns});
    context_.for_each(sum.shape.rows, [&](Index row) {
      for (const Index b : pixels) add_row(model, b, weight, row, sum);
    });
    for (Complex& value : sum.values) value /= static_cast<double>(pixels.size());
    return sum;
  }

  [[nodiscard]] PhaseMoments phase_moments(const Model& model, Index factor) const override {
    const Shape shape{factor * geometry_.scan.rows, factor * geometry_.scan.columns};
    const auto fft = Fft<double>::plane(shape, shape.columns, FftSign::backward);
    const auto count = static_cast<double>(spectra_.size());
    PhaseMoments moments{Image<double>(shape), Image<double>(shape)};
    context_.fold_in_order(
        std::ssize(spectra_),
        [&](Index b) {
          Image<Complex> wave(shape);
          for (Index row = 0; row < shape.rows; ++row)
            add_row(model, b, Weight::unit_overlap, row, wave);
          wave(0, 0) = 1;
          fft(wave.values.data());
          return wave;
        },
        [&](Index, const Image<Complex>& wave) {
          for (Index i = 0; i < shape.size(); ++i) {
            moments.mean.values[i] += std::arg(wave.values[i]) / count;
            moments.mean_square.values[i] += square(std::arg(wave.values[i])) / count;
          }
        });
    return moments;
  }

 private:
  [[nodiscard]] Complex weigh(const Model& model, const Vector2& k, const Vector2& q,
                              Weight weight) const {
    if (weight == Weight::moment) return k.dot(q);
    if (weight == Weight::parallax)
      return std::polar(1.0, -q.dot(Wavefront(model.coefficients, k).slope));
    const Eigen::Vector2cd terms = sidebands(model, k, q, geometry_.pixels.aperture).conjugate();
    if (weight == Weight::absorption) return terms[0] + terms[1];
    const Complex gamma = terms[0] - terms[1];
    return weight == Weight::overlap ? gamma : gamma / std::max(std::abs(gamma), kSmallestOverlap);
  }

  void add_row(const Model& model, Index b, Weight weight, Index row, Image<Complex>& sum) const {
    const Shape scan = geometry_.scan;
    const Eigen::Matrix2d strain = model.strain();
    const Vector2 k = to_scan_axes(model, geometry_.pixels.positions[b]);
    for (Index column = 0; column < sum.shape.columns; ++column) {
      const Vector2 q =
          strain * geometry_.frequency(point(signed_frequency(row, sum.shape.rows),
                                             signed_frequency(column, sum.shape.columns)));
      if (q.norm() >= geometry_.pixels.aperture.passband()) continue;
      if (row % scan.rows == 0 && column % scan.columns == 0) continue;
      sum(row, column) +=
          spectra_[b](row % scan.rows, column % scan.columns) * weigh(model, k, q, weight);
    }
  }

  using Rows = std::map<Index, std::vector<double>>;  // one scan row of some slots

  [[nodiscard]] double stored(Index slot, Index row, Index column, Rows& rows) const {
    std::vector<double>& values = rows[slot];
    if (values.empty()) {
      scan_.store.visit_row(row, [&](const auto& row_of) {
        PixelStore::Scratch scratch;
        std::copy_n(row_of(slot, scratch), geometry_.scan.columns, std::back_inserter(values));
      });
    }
    return values[column];
  }

  [[nodiscard]] double intensity(const DiskPixel& pixel, Index row, Index column,
                                 Rows& rows) const {
    if (std::ranges::binary_search(scan_.bad_frames, row * geometry_.scan.columns + column)) {
      return pixel.mean;
    }
    const Vector2 position = point(pixel.row, pixel.column) + scan_.descan.at(row, column);
    double sum = 0;
    for (Index corner = 0; corner < 4; ++corner) {
      const Index r = static_cast<Index>(std::floor(position[0])) + corner / 2;
      const Index c = static_cast<Index>(std::floor(position[1])) + corner % 2;
      const double weight = (1 - (position - point(r, c)).array().abs()).prod();
      if (weight > 0) sum += weight * stored(scan_.slot(r, c, pixel), row, column, rows);
    }
    return sum;
  }

  [[nodiscard]] Image<Complex> spectrum(const DiskPixel& pixel, const Fft<double>& fft) const {
    Image<Complex> image(geometry_.scan);
    const double scale = scan_.level * static_cast<double>(image.shape.size());
    for (Index row = 0; row < image.shape.rows; ++row) {
      Rows rows;
      for (Index column = 0; column < image.shape.columns; ++column) {
        const double excess = intensity(pixel, row, column, rows) - pixel.mean;
        image(row, column) = (pixel.mean + scan_.taper_at(row, column) * excess) / scale;
      }
    }
    fft(image.values.data());
    return image;
  }

  Context& context_;
  const CleanScan& scan_;
  const Geometry& geometry_;
  std::vector<Image<Complex>> spectra_;
  MemoryLedger::Reservation reserved_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  return std::make_unique<ReferenceBackend>(context, scan, geometry);
}

}  // namespace assay::ssb::reference
