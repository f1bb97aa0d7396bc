#include "assay/simulate/simulate.h"
#include "assay/ssb/ssb.h"
#include "support.h"

namespace assay::ssb {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

const std::map<std::string, double> kTruth{
    {"C10_nm", -4}, {"C12_nm", 1.2}, {"phi12_deg", 30}, {"C21_nm", 60}, {"phi21_deg", -70}};
constexpr double kRotation = 247;

class Fitting : public ::testing::Test {
 protected:
  static testing::Scan<std::uint16_t> simulate_scan() {
    simulate::Options options;
    options.aberrations = kTruth;
    options.rotation_deg = kRotation;
    options.transposed = true;
    options.electrons = 30000;
    options.scan_shape = {40, 43};
    options.scan_step_A = 0.4;
    options.detector_shape = {21, 20};
    options.disk_radius_px = 7;
    return testing::read_all<std::uint16_t>(simulate::Simulation(options), options.scan_shape);
  }

  [[nodiscard]] SSB open(const Execution& execution = {}) const {
    return {*scan_.frames(),
            {.voltage_kV = 200, .semiangle_mrad = 25, .scan_step_A = 0.4, .execution = execution}};
  }

  static void expect_truth(const Fit& fit) {
    Aberrations truth;
    for (const auto& [name, value] : kTruth) truth[name] = value;
    EXPECT_LT(wavefront_error(fit.aberrations, truth, 200, 25), 0.08);
    EXPECT_NEAR(fit.rotation_deg, kRotation, 1);
    EXPECT_TRUE(fit.transposed);
  }

 private:
  testing::Scan<std::uint16_t> scan_ = simulate_scan();
};

TEST_F(Fitting, BothBackendsFindTheSameOptics) {
  const Fit tuned = open().find_aberrations();
  expect_truth(tuned);
  EXPECT_EQ(tuned.trusted_order, 5);
  EXPECT_TRUE(tuned.rotation_resolved);

  const SearchOptions quick{.search = Search::primary, .transposed = true};
  const Fit exact = open({.device = Device::reference, .progress = {}}).find_aberrations(quick);
  const Fit first_order = open().find_aberrations(quick);
  EXPECT_LT(wavefront_error(first_order.aberrations, exact.aberrations, 200, 25), 5e-3);
  EXPECT_NEAR(first_order.rotation_deg, exact.rotation_deg, 0.1);
  EXPECT_EQ(first_order.trusted_order, 1);
  EXPECT_EQ(first_order.aberrations["C21_nm"], 0);
}

TEST_F(Fitting, ThreadsAndMemoryChangeNoBits) {
  const auto run = [&](const Execution& execution) {
    const SSB ssb = open(execution);
    return ssb.reconstruct(ssb.find_aberrations(), 3);
  };
  const Result usual = run({});
  // Too little memory to keep the spectrum, which is then recomputed.
  const Result frugal = run({.threads = 1, .memory_bytes = 4000000, .progress = {}});
  EXPECT_EQ(frugal.fit.aberrations.values, usual.fit.aberrations.values);
  EXPECT_EQ(frugal.phase.values, usual.phase.values);
}

TEST_F(Fitting, GivenValuesAreHeldAndTheRestFound) {
  const SSB ssb = open();
  for (const auto& [name, value] : kTruth) {
    const Fit fit = ssb.find_aberrations({.aberrations = {{name, value}}});
    SCOPED_TRACE(name);
    EXPECT_EQ(fit.aberrations[name], value);
    expect_truth(fit);
  }
  const Fit fit = ssb.find_aberrations({.rotation_deg = kRotation});
  EXPECT_EQ(fit.rotation_deg, kRotation);
  expect_truth(fit);
  expect_truth(ssb.find_aberrations(
      {.search = Search::primary, .aberrations = {{"C21_nm", 60}, {"phi21_deg", -70}}}));
}

TEST_F(Fitting, AWrongValueIsHeldTooWithAWarning) {
  const SSB ssb = open();
  const Fit turned = ssb.find_aberrations({.rotation_deg = kRotation - 180});
  EXPECT_EQ(turned.rotation_deg, kRotation - 180);
  EXPECT_NEAR(turned.aberrations["C10_nm"], 4, 0.6);
  EXPECT_FALSE(turned.rotation_resolved);
  EXPECT_THAT(turned.warnings, Contains(HasSubstr("Atoms come out negative")));
  EXPECT_FALSE(ssb.find_aberrations({.search = Search::primary, .transposed = false}).transposed);
}

TEST_F(Fitting, NoSearchOnlyChecksWhatIsGiven) {
  const SSB ssb = open();
  const Fit right = ssb.find_aberrations({.search = Search::none,
                                          .rotation_deg = kRotation,
                                          .transposed = true,
                                          .aberrations = kTruth});
  EXPECT_EQ(right.aberrations["C12_nm"], 1.2);
  EXPECT_EQ(right.aberrations["C30_nm"], 0);
  EXPECT_EQ(right.trusted_order, 1);
  const Fit wrong = ssb.find_aberrations({.search = Search::none,
                                          .rotation_deg = kRotation + 90,
                                          .transposed = true,
                                          .aberrations = kTruth});
  EXPECT_EQ(wrong.trusted_order, 0);
  EXPECT_THAT(wrong.warnings, Contains(HasSubstr("No signal")));
  EXPECT_TRUE(right.warnings.empty());
  EXPECT_THAT(ssb.find_aberrations(
                     {.search = Search::none, .rotation_deg = kRotation - 20, .transposed = true})
                  .warnings,
              Contains(HasSubstr("a wrong given value")));
}

TEST(Vacuum, HasNoSignalAtAnySize) {
  for (const Shape shape : {Shape{2, 2}, {2, 9}, {3, 3}, {5, 4}, {20, 17}}) {
    const auto scan = testing::noisy_disk(shape, {15, 16}, {7.2, 7.9, 5});
    const SSB ssb(*scan.frames(), {.voltage_kV = 200, .semiangle_mrad = 25, .scan_step_A = 0.6});
    const Result result = ssb.reconstruct(ssb.find_aberrations());
    EXPECT_EQ(result.fit.trusted_order, 0);
    EXPECT_THAT(result.warnings, Contains(HasSubstr("No signal")));
    EXPECT_TRUE(
        std::ranges::all_of(result.phase.values, [](float phase) { return std::abs(phase) < 1; }));
  }
}

TEST(Vacuum, WithNoNoiseHasNoPhase) {
  simulate::Options options;
  options.specimen = "vacuum";
  options.electrons = 0;
  options.scan_shape = {12, 12};
  options.detector_shape = {20, 20};
  const SSB ssb(simulate::Simulation(options), {.semiangle_mrad = 25});
  const Result result = ssb.reconstruct(ssb.find_aberrations(), 4);
  EXPECT_EQ(result.fit.trusted_order, 0);
  EXPECT_THAT(result.phase.values, ::testing::Each(::testing::FloatNear(0, 1e-6)));
}

}  // namespace
}  // namespace assay::ssb
