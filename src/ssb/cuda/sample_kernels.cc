#include "ssb/cuda/sample_kernels.h"

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/cpu/polynomial.h"
#include "ssb/cuda/kernels.h"

namespace assay::ssb::cuda {
namespace {

static_assert(kDegreeOfChi == cpu::kChiDegree);
static_assert(kCoefficients + Share::kOthers == kSpread);

constexpr Index kOversampling = 4;  // bins to the shortest period that a table reads
constexpr std::size_t kPlansKept = 16;

Point to_point(const Vector2& pair) {
  return {static_cast<float>(pair[0]), static_cast<float>(pair[1])};
}

Agreement add_up(std::span<const Share> shares) {
  Agreement result;
  Eigen::Vector<double, Share::kMonomials + Share::kOthers> sum;
  sum.setZero();
  for (const Share& share : shares) {
    result.total += result.by_sample.emplace_back(share.agreement);
    for (int i = 0; i < sum.size(); ++i) sum[i] += share.gradient[i];
  }
  cpu::Polynomial by_monomial = cpu::Polynomial::Zero();
  for (int i = 0, next = 0; i <= kDegreeOfChi; ++i) {
    for (int j = 0; i + j <= kDegreeOfChi; ++j) by_monomial(i, j) = sum[next++];
  }
  result.gradient.head<kSpread>() << cpu::to_coefficient_gradient(by_monomial),
      sum.tail<Share::kOthers>();
  return result;
}

class OnSamples final : public SampleKernels {
 public:
  OnSamples(Session& session, const Samples& samples) : session_(session), pixels_(samples.pixels) {
    std::vector<Point> frequencies;
    std::vector<Complex> values;
    values.reserve(samples.list.size() * pixels_.positions.size());
    for (const Sample& sample : samples.list) {
      frequencies.push_back(to_point(sample.frequency));
      for (const std::complex<double> value : *sample.values)
        values.push_back({static_cast<float>(value.real()), static_cast<float>(value.imag())});
    }
    const gpu::Queue queue(session.where);
    frequencies_ = queue.upload(frequencies);
    values_ = queue.upload(values);
  }

  [[nodiscard]] Agreement agreement(const Model& model) const override {
    return agreements({&model, 1})[0];
  }

  [[nodiscard]] std::vector<Agreement> agreements(std::span<const Model> models) const override {
    std::vector<Probe> probes;
    std::vector<Pixel> pixels;
    for (const Model& model : models) {
      probes.push_back(session_.probe(model.ideal()));
      add_pixels(pixels_, {}, model, pixels);
    }
    const Index count = frequencies_.size();
    const gpu::Queue queue(session_.where);
    const auto own_probes = queue.upload(probes);
    const auto own_pixels = queue.upload(pixels);
    const auto shares = queue.allocate<Share>(count * std::ssize(models));
    queue.launch<Kernels>(MeasureAgreement{from(0), count, own_probes.data(), own_pixels.data(),
                                           kSmallestNorm, shares.data()},
                          shares.size());
    const std::vector<Share> found = queue.download(shares);
    std::vector<Agreement> results;
    for (Index i = 0; i < std::ssize(models); ++i)
      results.push_back(add_up(std::span(found).subspan(i * count, count)));
    return results;
  }

  [[nodiscard]] std::vector<Image<float>> tables(Index first, Index count, const Model& base,
                                                 const TableGrid& grid) const override {
    const TableShapes shapes{
        {fast_fft_length(kOversampling * grid.across), fast_fft_length(kOversampling * grid.along)},
        grid.shape(),
        static_cast<float>(grid.pitch)};
    std::vector<Pixel> pixels;
    add_pixels(pixels_, {}, base, pixels);
    const std::lock_guard lock(session_.turn);
    const gpu::Queue queue(session_.where);
    const auto own_pixels = queue.upload(pixels);
    const auto counts = queue.zeros<int>(2 * count * shapes.bins.size());
    const auto bins = queue.allocate<Complex>(count * shapes.bins.size());
    const auto sums = queue.allocate<TableSums>(count);
    const auto cells = queue.allocate<float>(count * shapes.table.size());
    queue.launch<Kernels>(BinSidebands{from(first), session_.probe(base.thin().ideal()),
                                       own_pixels.data(), shapes, counts.data(), sums.data()},
                          count);
    queue.for_each<Kernels>(CountsToFloats{counts.data(), reinterpret_cast<float*>(bins.data())},
                            counts.size());
    find_fft(queue, shapes.bins, count)(bins.data(), bins.data());
    queue.for_each<Kernels>(WeighCell{from(first).frequencies, sums.data(), bins.data(), shapes,
                                      kSmallestNorm, cells.data()},
                            cells.size());
    const std::vector<float> found = queue.download(cells);
    std::vector<Image<float>> tables(count, Image<float>(shapes.table));
    for (Index i = 0; i < count; ++i)
      std::copy_n(&found[i * shapes.table.size()], shapes.table.size(), tables[i].values.begin());
    return tables;
  }

 private:
  [[nodiscard]] SampleViews from(Index first) const {
    const Index pixels = std::ssize(pixels_.positions);
    return {frequencies_.data() + first, values_.data() + first * pixels, pixels};
  }

  [[nodiscard]] const gpu::Fft& find_fft(const gpu::Queue& queue, Shape shape, Index count) const {
    if (session_.table_ffts.size() > kPlansKept) session_.table_ffts.clear();
    gpu::Fft& fft = session_.table_ffts[{shape.rows, shape.columns, count}];
    if (!fft) fft = queue.runtime().plan_fft(gpu::Transform::forward, shape, count, queue.stream());
    return fft;
  }

  Session& session_;
  Pixels pixels_;
  gpu::Array<Point> frequencies_;
  gpu::Array<Complex> values_;
};

}  // namespace

Session::Session(const gpu::Queue& queue, const Aperture& aperture)
    : where(queue.where()), aperture(aperture) {
  if (aperture.measured) measured = queue.upload(aperture.measured->amplitude.values);
}

Probe Session::probe(const Model& model) const {
  Probe probe{};
  const cpu::Polynomial turns = cpu::to_polynomial(model.coefficients) / (2 * kPi);
  for (int i = 0; i <= kDegreeOfChi; ++i) {
    for (int j = 0; j <= kDegreeOfChi; ++j) probe.chi[i][j] = static_cast<float>(turns(i, j));
  }
  probe.envelope = {static_cast<float>(model.depth), to_point(model.tilt),
                    static_cast<float>(model.spread)};
  probe.steepness = static_cast<float>(1 / aperture.width);
  probe.reach = static_cast<float>(aperture.reach());
  if (!aperture.measured) return probe;
  const Eigen::Matrix2d axes = model.detector_to_scan() * aperture.to_pixels();
  probe.measured = measured.data();
  probe.rows = static_cast<int>(aperture.measured->amplitude.shape.rows);
  probe.columns = static_cast<int>(aperture.measured->amplitude.shape.columns);
  probe.center = to_point(aperture.measured->center);
  probe.down = to_point(axes.col(0));
  probe.right = to_point(axes.col(1));
  return probe;
}

void add_pixels(const Pixels& pixels, std::span<const Index> chosen, const Model& model,
                std::vector<Pixel>& list) {
  const cpu::Polynomial turns = cpu::to_polynomial(model.coefficients) / (2 * kPi);
  const Eigen::Matrix2d to_scan = model.detector_to_scan();
  for (Index i = 0; i < (chosen.empty() ? std::ssize(pixels.positions) : std::ssize(chosen)); ++i) {
    const Vector2& position = pixels.positions[chosen.empty() ? i : chosen[i]];
    const Vector2 k = to_scan * position;
    const double own = wavefront_basis(k).dot(model.coefficients) / (2 * kPi);
    list.push_back({to_point(k), static_cast<float>(pixels.aperture(position)),
                    static_cast<float>(own - std::nearbyint(own)),
                    to_point(cpu::gradient_at(turns, k))});
  }
}

std::unique_ptr<SampleKernels> make_sample_kernels(Session& session, const Samples& samples) {
  return std::make_unique<OnSamples>(session, samples);
}

}  // namespace assay::ssb::cuda
