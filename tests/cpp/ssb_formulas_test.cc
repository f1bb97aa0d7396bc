#include "core/numbers.h"
#include "ssb/fit/free_numbers.h"
#include "ssb/fit/minimize.h"
#include "ssb/reference/overlap.h"
#include "support.h"

namespace assay::ssb {
namespace {

TEST(Formulas, Wavelength) {
  EXPECT_NEAR(wavelength_A(80), 0.041757160772834, 1e-15);
  EXPECT_NEAR(wavelength_A(200), 0.025079340450548, 1e-15);
  EXPECT_NEAR(wavelength_A(300), 0.019687489006849, 1e-15);
}

Optics example_optics() {
  Optics optics{{}, 190, true};
  Aberrations& a = optics.aberrations;
  a["C10_nm"] = 5;
  a["C12_nm"] = 2;
  a["phi12_deg"] = 0.3 / kDegree;
  a["C21_nm"] = 50;
  a["phi21_deg"] = 0.7 / kDegree;
  a["C23_nm"] = 40;
  a["phi23_deg"] = -0.2 / kDegree;
  a["C30_nm"] = 3000;
  return optics;
}

TEST(Formulas, OverlapMatchesKnownValues) {
  struct Case {
    Vector2 q;
    Vector2 k;
    double chi;
    std::complex<double> gamma;
  };
  const Units units(300, 30);
  const Coefficients z = units.to_model(example_optics()).coefficients;
  for (const Case& known : {Case{{0.4, 0.2}, {0.3, -0.5}, 0.656113814, {0.896138658, -1.444681328}},
                            Case{{0.8, 0}, {1.1, 0.3}, 6.860713737, {0.992444068, -0.122697886}},
                            Case{{0.5, 0}, {1.03, 0}, 5.400755931, {-0.436666811, -1.090208694}}}) {
    const Vector2 k = known.k / units.aperture_radius();
    const Vector2 q = known.q / units.aperture_radius();
    EXPECT_NEAR(reference::chi(z, k), known.chi, 2e-9);
    EXPECT_NEAR(wavefront_basis(k).dot(z), known.chi, 2e-9);
    EXPECT_LT(std::abs(reference::overlap({z}, k, q, {0.55 / 30}) - known.gamma), 2e-9);
  }
}

TEST(Formulas, OverlapWithDepthMatchesKnownValues) {
  const Units units(300, 30);
  Optics optics = example_optics();
  optics.depth_spread_nm = 10;
  optics.tilt_mrad = {3, -4};
  const auto error = [&](const Vector2& q, const Vector2& k, std::complex<double> known) {
    return std::abs(known - reference::overlap(units.to_model(optics), k / units.aperture_radius(),
                                               q / units.aperture_radius(), {0.55 / 30}));
  };
  EXPECT_LT(error({0.4, 0.2}, {0.3, -0.5}, {0.839737064, -1.354533826}), 2e-9);
  EXPECT_LT(error({0.8, 0}, {1.1, 0.3}, {0.153341742, -0.018957953}), 2e-9);
  EXPECT_LT(error({0.5, 0}, {1.03, 0}, {-0.274818417, -0.376628500}), 2e-9);
}

TEST(Formulas, TheOtherBranchAndTheMirroredFrequencyNegateTheOverlap) {
  const Model model{Coefficients::LinSpaced(-2, 3), 0.7, true, 4, {0.2, -0.1}};
  const Model other = model.other_branch();
  const Vector2 pixel(0.2, -0.3);
  const Vector2 q(0.5, 0.1);
  const auto gamma = [&](const Model& m, const Vector2& frequency) {
    return reference::overlap(m, reference::to_scan_axes(m, pixel), frequency, {0.05});
  };
  ASSERT_GT(std::abs(gamma(model, q)), 0.1);
  EXPECT_LT(std::abs(gamma(other, q) + gamma(model, q)), 1e-12);
  EXPECT_LT(std::abs(gamma(model, -q) + std::conj(gamma(model, q))), 1e-12);
}

TEST(Formulas, UnitsSurviveARoundTrip) {
  const Units units(300, 30);
  const Optics back = units.to_optics(units.to_model(example_optics()));
  EXPECT_THAT(back.aberrations.values, ::testing::Pointwise(::testing::DoubleNear(1e-9),
                                                            example_optics().aberrations.values));
  EXPECT_NEAR(back.rotation_deg, 190, 1e-9);
  EXPECT_NEAR(2 / units.radians_per_nm(3), 3094.68, 0.01);
}

TEST(Formulas, WavefrontErrorLeavesOutThePlane) {
  // Zernike's defocus is 2 r^2 - 1 with rms 1/sqrt(3), and his coma (3 r^3 - 2 r) cos with
  // 1/sqrt(8).
  EXPECT_NEAR(wavefront_rms(Coefficients::Unit(0)), 1 / (2 * std::sqrt(3)), 1e-4);
  EXPECT_NEAR(wavefront_rms(Coefficients::Unit(3)), 1 / (3 * std::sqrt(8)), 1e-4);
}

TEST(Formulas, TheSidebandsGradientIsItsRateOfChange) {
  const Model model{
      Coefficients::LinSpaced(-2, 3), 0.7, true, 4, {0.2, -0.1}, 1.5, 0.01, 0.02, {0.01, -0.03}};
  const Vector2 pixel(0.2, -0.3);
  const Vector2 q(0.5, 0.1);
  constexpr double kStep = 1e-6;
  for (const double sign : {1.0, -1.0}) {
    const auto moved = [&](int index, double by) {
      const Model other = with_values(model, values_of(model) + by * Values::Unit(index));
      return reference::sideband(other, reference::to_scan_axes(other, pixel), other.strain() * q,
                                 sign, {0.05});
    };
    const auto gradient =
        reference::sideband_gradient(model, reference::to_scan_axes(model, pixel), q, sign, {0.05});
    for (int i = 0; i < kParameters; ++i) {
      ASSERT_TRUE(i == kRim || std::abs(gradient[i]) > 1e-5) << i;
      EXPECT_LT(std::abs((moved(i, kStep) - moved(i, -kStep)) / (2 * kStep) - gradient[i]), 1e-7)
          << i;
    }
  }
}

TEST(Parameters, EachNumberHasOneRowAndItsOwnPlace) {
  int next = 0;
  for (const Parameter& row : parameters()) {
    EXPECT_EQ(row.index, std::exchange(next, next + row.size()));
    EXPECT_EQ(&parameter_named(row.names[0]), &row);
  }
  ASSERT_EQ(next, kParameters);
  Values distinct = Values::LinSpaced(1, 2);
  EXPECT_EQ(values_of(with_values(Model{}, distinct)), distinct);
  distinct[kRim] = 0;  // it is not reported
  EXPECT_EQ(values_of(with_values(Optics{}, distinct)), distinct);
  const Units units(300, 30);
  const Model back = units.to_model(units.to_optics(with_values(Model{}, distinct)));
  EXPECT_TRUE(values_of(back).isApprox(distinct, 1e-12));
}

TEST(Parameters, OnlyTheFreeOnesMoveAndTheJacobianSaysHow) {
  const SearchOptions options{.aberrations = {{"C10_nm", 3}, {"C12_nm", -2}, {"phi21_deg", 40}}};
  const Constraints constraints(options, {300, 30});
  const Model start = with_values(Model{}, Values::LinSpaced(1, 2));
  // C12's azimuth, C21's magnitude, both parts of C23, and the rotation; then the depth and tilt.
  EXPECT_EQ(FreeNumbers(constraints, start, Scope::of(start.thin(), 2)).count(), 5);
  const FreeNumbers free(constraints, start, Scope::of(start, 2));
  ASSERT_EQ(free.count(), 8);

  const FreeNumbers::Point point = free.at(free.origin());
  const Aberrations held = constraints.units().to_optics(point.model).aberrations;
  EXPECT_NEAR(held["C10_nm"], 3, 1e-12);
  EXPECT_NEAR(held["C12_nm"], 2, 1e-12);
  EXPECT_NEAR(held["phi21_deg"], 40, 1e-12);
  EXPECT_EQ(held["C30_nm"], 0);
  for (Index i = 0; i < free.count(); ++i) {
    const Eigen::VectorXd step = 1e-6 * Eigen::VectorXd::Unit(free.count(), i);
    const Values change = values_of(free.at(free.origin() + step).model) - values_of(point.model);
    EXPECT_LT((change / 1e-6 - point.jacobian.col(i)).norm(), 1e-5) << i;
  }
}

// The lowest value that the minimiser sees, and how many evaluations it takes after the start.
std::pair<double, int> descend(Index size, const Objective& objective) {
  const Evaluation start = objective(Eigen::VectorXd::Zero(size));
  double lowest = start.value;
  int evaluations = 0;
  const auto watched = [&](const Eigen::VectorXd& x) {
    Evaluation at = objective(x);
    lowest = std::min(lowest, at.value);
    ++evaluations;
    return at;
  };
  minimize(watched, start, 1e-12);
  return {lowest, evaluations};
}

TEST(Minimize, TakesOneStepWhenTheHessianIsTheIdentity) {
  const auto bowl = [](const Eigen::VectorXd& x) {
    const Eigen::VectorXd offset = x.array() - 3;
    return Evaluation{offset.squaredNorm() / 2, offset};
  };
  EXPECT_EQ(descend(5, bowl), std::pair(0.0, 1));
}

TEST(Minimize, FollowsRosenbrocksValley) {
  const auto [lowest, evaluations] = descend(2, [](const Eigen::VectorXd& point) {
    const double x = point[0] - 1.2;
    const double height = point[1] + 1 - x * x;
    return Evaluation{100 * square(height) + square(1 - x),
                      Vector2(-400 * x * height - 2 * (1 - x), 200 * height)};
  });
  EXPECT_LT(lowest, 1e-10);
  EXPECT_LT(evaluations, 70);
}

TEST(Minimize, GivesUpWhereNoStepHelps) {
  for (const double elsewhere : {2.0, double{NAN}}) {
    const auto [lowest, evaluations] = descend(1, [&](const Eigen::VectorXd& x) {
      return Evaluation{x[0] == 0 ? 1 : elsewhere, Eigen::VectorXd::Ones(1)};
    });
    EXPECT_EQ(lowest, 1);
    EXPECT_LT(evaluations, 30);
  }
}

}  // namespace
}  // namespace assay::ssb
