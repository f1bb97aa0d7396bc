#include "core/numbers.h"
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

}  // namespace
}  // namespace assay::ssb
