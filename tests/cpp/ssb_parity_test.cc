// What `assay qualify` cannot show by comparing the backends: that they are right to begin with.

#include "cases/suite.h"
#include "core/numbers.h"
#include "core/simd_targets.h"
#include "ssb/cases/scene.h"
#include "ssb/image/families.h"
#include "stem/optics/parameters.h"
#include "support.h"

namespace assay::ssb {
namespace {

using cases::SsbScene;

TEST(Parity, EveryKernelPassesItsGatesOnEveryTarget) {
  cases::Suite suite;
  cases::check_parity({"ssb"}, {Device::cpu}, suite);
  EXPECT_EQ(suite.entries.size(), 10 * simd_targets().size());
  for (const cases::Entry& entry : suite.entries)
    EXPECT_EQ(entry.record.verdict(), qualify::Verdict::passed) << entry.record.table();
}

class Gradients : public testing::OnEveryTarget {};
ASSAY_ON_EVERY_TARGET(Gradients);

// The gradient's distance from central differences, relative to its length.
double gradient_error(const AgreementKernel& kernels, const Model& at, double step,
                      Index count = kSpread) {
  Gradient differences = Gradient::Zero();
  for (Index i = 0; i < count; ++i) {
    // Rotation and tilt move the phase far more, and the soft edge has corners.
    const double size = i < kCoefficients || i == kDepth || i == kSpread ? step : step / 20;
    const auto moved = [&](double by) {
      return kernels.agreement(with_values(at, values_of(at) + by * Values::Unit(i))).total;
    };
    differences[i] = (moved(size) - moved(-size)) / (2 * size);
  }
  return (kernels.agreement(at).gradient - differences).head(count).norm() / differences.norm();
}

TEST_P(Gradients, MatchFiniteDifferences) {
  const SsbScene scene(SsbScene::kFewSamples, {});
  for (const Model& model : {SsbScene::aberrated(), SsbScene::thick()}) {
    EXPECT_LT(gradient_error(*scene.kernels[0], model, 1e-5), 1e-7);
    EXPECT_LT(gradient_error(*scene.kernels[1], model, 1e-2), 3e-3);
  }
  const SsbScene measured(SsbScene::kOddSamples, {});
  EXPECT_LT(gradient_error(*measured.kernels[0], SsbScene::thick(), 1e-5), 1e-6);
}

TEST_P(Gradients, OfTheInstrumentMatchFiniteDifferences) {
  const SsbScene scene(SsbScene::kFewSamples, {});
  for (const Model& model : {SsbScene::incoherent(), SsbScene::imperfect()}) {
    for (const int absorption : {0, 1}) {
      EXPECT_LT(gradient_error(*scene.instruments[0].at(absorption), model, 1e-5, kParameters),
                1e-7);
      EXPECT_LT(gradient_error(*scene.instruments[1].at(absorption), model, 4e-3, kParameters),
                3e-3);
    }
  }
}

TEST(Transfer, ThatIsInterpolatedIsNearTheExactOne) {
  SsbScene scene(SsbScene::kFewSamples, {});
  Geometry wide = scene.geometry;
  wide.scan = {400, 380};
  wide.frequency_steps = Eigen::Matrix2d::Identity() / 180;
  Model model = SsbScene::incoherent();
  model.coefficients *= 0.3;
  model.blur = 0.4;
  const Imaging job{scene.context, *scene.backends[1], wide, model, 2};
  const Families families(job);
  const FamilyTransfers transfers(job, families, Absorption::ignored);
  Family family;
  Transfer found;
  double worst = 0;
  for (Index i = 1; i < 60; ++i) {
    families.find({i * 37 % 199 - 99, 3 * i}, family);
    transfers.find(family, found);
    Transfer exact;
    transfers.find_exactly(family.frequencies, exact);
    worst = std::max(worst, (found.responses - exact.responses).norm() / exact.responses.norm());
  }
  EXPECT_GT(worst, 0);
  EXPECT_LT(worst, 0.02);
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

TEST(Tables, HoldTheAgreementOfEachCellsModel) {
  const SsbScene scene(SsbScene::kFewSamples, {});
  const TableGrid grid{0.45, 11, 5};
  const SampleKernels& exact = *scene.kernels[0];
  for (const Model& base : {SsbScene::aberrated(), SsbScene::turned()}) {
    const auto tables = exact.tables(0, 9, base, grid);
    for (Index i = 1; i < 8; ++i) {
      const Agreement direct =
          exact.agreement(at_cell(base, scene.samples.list[i].frequency, grid, -7, 3));
      EXPECT_NEAR(tables[i](3 + grid.across, -7 + grid.along), direct.by_sample[i],
                  1e-6 * direct.total);
    }
  }
}

}  // namespace
}  // namespace assay::ssb
