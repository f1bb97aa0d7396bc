// The cpu backend against the reference, on every SIMD target and at awkward sizes.

#include "core/numbers.h"
#include "ssb/backend.h"
#include "support.h"

namespace assay::ssb {
namespace {

using testing::largest_difference;
using testing::noisy_disk;

constexpr double kPhaseGate = 2e-5;

const Model kAberrated{
    (Coefficients() << -9, 2, -1.5, Eigen::VectorXd::LinSpaced(22, -1.3, 1.1)).finished(), 2.1,
    true};

// Both backends on one noisy scan that has descan, an empty frame and a hot pixel.
struct Pair {
  explicit Pair(Shape shape, double step_times_aperture = 0.45)
      : scan(make_scan(context, shape)),
        geometry(scan, step_times_aperture),
        exact(reference::make_backend(context, scan, geometry)),
        tuned(cpu::make_backend(context, scan, geometry)) {}

  static CleanScan make_scan(Context& context, Shape shape) {
    auto counts = noisy_disk(shape, {21, 19}, {10.2, 8.9, 5.3, 60, 1.5});
    counts.scale_frame(5, 0);
    for (Index frame = 0; frame < shape.size(); ++frame) counts.at(frame, 9, 9) = 900;
    return read_and_clean(context, *counts.frames(), {shape, {}, {}, true});
  }

  [[nodiscard]] Samples samples() const {
    const std::vector<Bin> bins{{1, 0}, {2, 3}, {0, 1}, {5, 2}, {3, 3},
                                {4, 1}, {6, 4}, {1, 2}, {2, 1}};
    const Eigen::MatrixXcd values = exact->gather(bins);
    Samples result{geometry.pixels, {}};
    for (Index i = 0; i < values.cols(); ++i) {
      const auto q = std::polar(0.1 + 0.21 * static_cast<double>(i), 2.4 * static_cast<double>(i));
      result.list.push_back(
          {{q.real(), q.imag()}, std::make_shared<Eigen::VectorXcd>(values.col(i))});
    }
    return result;
  }

  Context context{{}};
  CleanScan scan;
  Geometry geometry;
  std::unique_ptr<Backend> exact;
  std::unique_ptr<Backend> tuned;
};

class Parity : public testing::OnEveryTarget {};
ASSAY_ON_EVERY_TARGET(Parity);

TEST_P(Parity, Spectrum) {
  for (const Shape shape : {Shape{7, 9}, {16, 16}, {33, 10}, {6, 35}}) {
    const Pair pair(shape);
    ASSERT_TRUE(pair.scan.descan.active());
    ASSERT_EQ(pair.scan.bad_frames.size(), 1);
    ASSERT_EQ(pair.scan.bad_pixels, 1);
    std::vector<Bin> bins;
    for (Index i = 1; i < shape.rows * (shape.columns / 2 + 1); ++i)
      bins.push_back({i % shape.rows, i / shape.rows});
    const Eigen::MatrixXcd expected = pair.exact->gather(bins);
    EXPECT_LT((pair.tuned->gather(bins) - expected).norm(), 3e-6 * expected.norm());

    const std::vector<Index> pixels = pair.geometry.all_pixels();
    const Eigen::MatrixXd flat = Eigen::VectorXd::Ones(std::ssize(pixels)).normalized();
    Image<double> exact = pair.exact->residual_power(pixels, flat);
    Image<double> tuned = pair.tuned->residual_power(pixels, flat);
    exact(0, 0) = tuned(0, 0) = 0;
    EXPECT_LT(largest_difference(tuned.values, exact.values),
              1e-5 * std::ranges::max(exact.values));
  }
}

TEST_P(Parity, Image) {
  // At this step chi is pi for the frequencies five bins from the origin.
  constexpr double kStep = 0.9;
  const Settings cpu{200, 25, kStep, {}, {}, {}, true, {}};
  Settings exact = cpu;
  exact.execution.device = Device::reference;
  const Units units(200, 25);
  Optics cancelling;
  cancelling.aberrations["C10_nm"] = 1 / (10 * wavelength_A(200) * square(5 / (14 * kStep)));

  for (const Shape shape : {Shape{14, 14}, {5, 19}, {17, 2}}) {
    const auto counts = noisy_disk(shape, {15, 16}, {7.2, 7.9, 4.3});
    const SSB tuned(*counts.frames(), cpu);
    const SSB expected(*counts.frames(), exact);
    for (const Optics& optics : {units.to_optics(kAberrated), Optics{}, cancelling}) {
      for (const int factor : {1, 2, 3, 4, 8}) {
        const Image<float> phase = expected.reconstruct(optics, factor).phase;
        ASSERT_GT(std::ranges::max(phase.values), 200 * kPhaseGate);
        EXPECT_LT(largest_difference(tuned.reconstruct(optics, factor).phase.values, phase.values),
                  kPhaseGate)
            << shape.rows << " x " << shape.columns << " at " << factor << "x, C10 "
            << optics.aberrations["C10_nm"];
      }
    }
  }
}

TEST_P(Parity, AgreementAndItsGradient) {
  const Pair pair({8, 9});
  const Samples samples = pair.samples();
  for (const Model& model : {kAberrated, Model{}}) {
    const Agreement exact = pair.exact->prepare(samples)->agreement(model);
    const Agreement tuned = pair.tuned->prepare(samples)->agreement(model);
    EXPECT_LT(largest_difference(tuned.by_sample, exact.by_sample), 2e-5 * exact.total);
    EXPECT_LT((tuned.gradient - exact.gradient).norm(), 5e-5 * exact.gradient.norm());
  }
}

// The gradient's distance from central differences, relative to its length.
double gradient_error(const SampleKernels& kernels, double step) {
  Gradient differences;
  for (Index i = 0; i <= kCoefficients; ++i) {
    // Rotation moves the phase far more, and the soft edge has corners.
    const double size = i < kCoefficients ? step : step / 20;
    const auto moved = [&](double by) {
      Model model = kAberrated;
      (i < kCoefficients ? model.coefficients[i] : model.rotation) += by;
      return kernels.agreement(model).total;
    };
    differences[i] = (moved(size) - moved(-size)) / (2 * size);
  }
  return (kernels.agreement(kAberrated).gradient - differences).norm() / differences.norm();
}

TEST_P(Parity, GradientMatchesFiniteDifferences) {
  const Pair pair({8, 9});
  EXPECT_LT(gradient_error(*pair.exact->prepare(pair.samples()), 1e-5), 1e-7);
  EXPECT_LT(gradient_error(*pair.tuned->prepare(pair.samples()), 1e-2), 3e-3);
}

// The model at one cell of a sample's table.
Model at_cell(Model base, const Vector2& q, const TableGrid& grid, Index t, Index v) {
  const std::complex<double> direction(q[0], q[1]);
  const auto astigmatism =
      std::complex(0.0, grid.pitch * static_cast<double>(v)) * square(direction) / q.squaredNorm();
  base.coefficients.head<3>() +=
      Eigen::Vector3d(grid.pitch * static_cast<double>(t), astigmatism.real(), astigmatism.imag());
  return base;
}

TEST_P(Parity, Tables) {
  const Pair pair({8, 9});
  const TableGrid grid{0.45, 11, 5};
  const Samples noise = pair.samples();
  const auto exact = pair.exact->prepare(noise);
  for (const Model& base : {kAberrated, Model{Coefficients::Zero(), 0.4, false}}) {
    const auto tables = exact->tables(0, 9, base, grid);
    const auto tuned = pair.tuned->prepare(noise)->tables(0, 9, base, grid);
    for (Index i = 1; i < 8; ++i) {
      const Agreement direct =
          exact->agreement(at_cell(base, noise.list[i].frequency, grid, -7, 3));
      EXPECT_NEAR(tables[i](3 + grid.across, -7 + grid.along), direct.by_sample[i],
                  1e-6 * direct.total);

      const Eigen::Map<const Eigen::VectorXf> a(tables[i].values.data(), grid.shape().size());
      const Eigen::Map<const Eigen::VectorXf> b(tuned[i].values.data(), grid.shape().size());
      EXPECT_GT(a.normalized().dot(b.normalized()), 0.85) << i;
      // Nothing is lost to binning at the middle cell.
      EXPECT_NEAR(b[a.size() / 2], a[a.size() / 2], 1e-4 * a.maxCoeff()) << i;
    }
  }
}

}  // namespace
}  // namespace assay::ssb
