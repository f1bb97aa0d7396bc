#include "core/numbers.h"
#include "ssb/cpu/sample_kernels.h"
#include "ssb/cuda/kernels.h"
#include "ssb/cuda/sample_kernels.h"
#include "ssb/cuda/spectrum.h"

namespace assay::ssb::cuda {
namespace {

static_assert(static_cast<int>(Weighting::moment) == static_cast<int>(Weight::moment));

class CudaBackend final : public Backend {
 public:
  CudaBackend(Context& context, const gpu::Queue& queue, const CleanScan& scan,
              const Geometry& geometry)
      : context_(context),
        geometry_(geometry),
        session_(queue, geometry.pixels.aperture),
        spectrum_(context, queue, scan) {}

  [[nodiscard]] Image<double> residual_power(std::span<const Index> pixels,
                                             const Eigen::MatrixXd& nuisances) const override {
    if (nuisances.cols() > AddPower::kNuisances)
      throw std::logic_error("There are too many nuisances.");
    Eigen::MatrixXf padded = Eigen::MatrixXf::Zero(AddPower::kNuisances, nuisances.rows());
    padded.topRows(nuisances.cols()) = nuisances.transpose().cast<float>();
    Image<double> power({geometry_.scan.rows, geometry_.scan.columns / 2 + 1});
    const Index bins = power.shape.size();
    const gpu::Queue queue(session_.where);
    const auto weights = queue.upload(padded);
    const auto sums = queue.zeros<double>(AddPower::kSums * bins);
    spectrum_.visit(queue, pixels, [&](const Spectra& run) {
      queue.for_each<Kernels>(AddPower{run, weights.data(), sums.data()}, bins);
    });
    const std::vector<double> found = queue.download(sums);
    for (Index bin = 0; bin < bins; ++bin) {
      double left = found[bin];
      for (int part = 1; part < AddPower::kSums; ++part) left -= square(found[part * bins + bin]);
      power.values[bin] = std::max(left, 0.0);
    }
    return power;
  }

  [[nodiscard]] Eigen::MatrixXcd gather(std::span<const Bin> bins) const override {
    std::vector<Index> places;
    for (const auto [row, column] : bins)
      places.push_back(row * (geometry_.scan.columns / 2 + 1) + column);
    const std::vector<Index> pixels = geometry_.all_pixels();
    const gpu::Queue queue(session_.where);
    const auto wanted = queue.upload(places);
    const auto values = queue.allocate<Complex>(std::ssize(pixels) * wanted.size());
    spectrum_.visit(queue, pixels, [&](const Spectra& run) {
      queue.for_each<Kernels>(GatherValue{run, wanted.data(), std::ssize(pixels), values.data()},
                              run.count * wanted.size());
    });
    // In pieces, so that the host holds no second copy of them all.
    constexpr Index kPiece = Index{1} << 20;
    Eigen::MatrixXcd result(pixels.size(), bins.size());
    std::vector<std::complex<float>> piece(std::min(kPiece, result.size()));
    for (Index first = 0; first < result.size(); first += kPiece) {
      const Index count = std::min(kPiece, result.size() - first);
      queue.runtime().download(values.data() + first, count * Index{sizeof(Complex)}, piece.data(),
                               queue.stream());
      std::copy_n(piece.begin(), count, result.data() + first);
    }
    return result;
  }

  [[nodiscard]] std::unique_ptr<SampleKernels> prepare(const Samples& samples) const override {
    return make_sample_kernels(session_, samples);
  }

  // This and the next work on a few frequencies at a time, which stay on the host.
  [[nodiscard]] std::unique_ptr<InstrumentKernels> prepare_instrument(
      const Samples& samples, Absorption absorption) const override {
    return cpu::make_instrument_kernels(context_, samples, absorption);
  }

  [[nodiscard]] std::unique_ptr<OverlapKernels> overlaps(const Model& model) const override {
    return cpu::make_overlap_kernels(geometry_.pixels, model);
  }

  [[nodiscard]] Image<std::complex<double>> corrected_sum(const Model& model, Index factor,
                                                          std::span<const Index> pixels,
                                                          Weight weight) const override {
    const gpu::Queue queue(session_.where);
    const auto disk = upload_pixels(queue, model, pixels);
    const Correction correction = make_correction(model, factor, disk, weight);
    Image<std::complex<double>> sum(correction.fine);
    const auto [rows, columns] = sum.shape;
    const auto sums = queue.zeros<double>(2 * sum.shape.size());
    spectrum_.visit(queue, pixels, [&](const Spectra& run) {
      queue.for_each<Kernels>(AddCorrected{run, correction, sums.data()}, sum.shape.size());
    });
    queue.runtime().download(sums.data(), sums.bytes(), sum.values.data(), queue.stream());
    for (auto& value : sum.values) value /= static_cast<double>(pixels.size());
    const double mirror = weight == Weight::absorption || weight == Weight::parallax ? 1 : -1;
    context_.for_each(rows, [&, rows = rows, columns = columns](Index row) {
      for (Index column = 0; column < columns; ++column) {
        if (correction.is_mirror(row, column))
          sum(row, column) = mirror * std::conj(sum(wrap(-row, rows), columns - column));
      }
    });
    return sum;
  }

  [[nodiscard]] PhaseMoments phase_moments(const Model& model, Index factor) const override {
    const std::vector<Index> pixels = geometry_.all_pixels();
    const gpu::Queue queue(session_.where);
    const auto disk = upload_pixels(queue, model, pixels);
    const Correction correction = make_correction(model, factor, disk, Weight::unit_overlap);
    const Shape shape = correction.fine;
    const gpu::Fft fft =
        queue.runtime().plan_fft(gpu::Transform::backward, shape, 1, queue.stream());
    const auto wave = queue.allocate<Complex>(shape.size());
    const auto sums = queue.zeros<double>(2 * shape.size());
    spectrum_.visit(queue, pixels, [&](const Spectra& run) {
      for (Index i = 0; i < run.count; ++i) {
        context_.poll(static_cast<double>(run.first + i) / static_cast<double>(pixels.size()));
        queue.for_each<Kernels>(CorrectPixel{run, correction, i, wave.data()}, shape.size());
        fft(wave.data(), wave.data());
        queue.for_each<Kernels>(AddArgument{wave.data(), sums.data()}, shape.size());
      }
    });
    const std::vector<double> found = queue.download(sums);
    PhaseMoments moments{Image<double>(shape), Image<double>(shape)};
    for (Index i = 0; i < shape.size(); ++i) {
      moments.mean.values[i] = found[2 * i] / static_cast<double>(pixels.size());
      moments.mean_square.values[i] = found[2 * i + 1] / static_cast<double>(pixels.size());
    }
    return moments;
  }

 private:
  [[nodiscard]] gpu::Array<Pixel> upload_pixels(const gpu::Queue& queue, const Model& model,
                                                std::span<const Index> pixels) const {
    std::vector<Pixel> list;
    add_pixels(geometry_.pixels, pixels, model, list);
    return queue.upload(list);
  }

  [[nodiscard]] Correction make_correction(const Model& model, Index factor,
                                           const gpu::Array<Pixel>& pixels, Weight weight) const {
    const Eigen::Matrix2d steps = model.strain() * geometry_.frequency_steps;
    return {session_.probe(model),
            pixels.data(),
            static_cast<Weighting>(weight),
            kSmallestOverlap,
            {factor * geometry_.scan.rows, factor * geometry_.scan.columns},
            {{steps(0, 0), steps(0, 1)}, {steps(1, 0), steps(1, 1)}}};
  }

  Context& context_;
  const Geometry& geometry_;
  mutable Session session_;
  Spectrum spectrum_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  return std::make_unique<CudaBackend>(context, gpu::Queue(context.gpu()), scan, geometry);
}

}  // namespace assay::ssb::cuda
