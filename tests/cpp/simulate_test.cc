#include "assay/simulate/simulate.h"

#include <numeric>

#include "support.h"

namespace assay::testing {
namespace {

simulate::Options tiny(const std::string& specimen, double electrons) {
  simulate::Options options;
  options.specimen = specimen;
  options.electrons = electrons;
  options.scan_shape = {3, 5};
  options.detector_shape = {30, 33};
  options.disk_radius_px = 8.4;
  options.center_px = {14.3, 17.6};
  return options;
}

// The total, then the centre of mass.
std::array<double, 3> moments(Scan<float>& scan, Index frame) {
  std::array<double, 3> sums{};
  for (Index row = 0; row < scan.detector.rows; ++row) {
    for (Index column = 0; column < scan.detector.columns; ++column) {
      const double value = scan.at(frame, row, column);
      sums = {sums[0] + value, sums[1] + value * static_cast<double>(row),
              sums[2] + value * static_cast<double>(column)};
    }
  }
  return {sums[0], sums[1] / sums[0], sums[2] / sums[0]};
}

TEST(Simulation, VacuumPutsTheWholeBeamWhereDescanSays) {
  for (const double defocus : {0.0, 60.0}) {  // the wide probe needs a finer grid than the detector
    simulate::Options options = tiny("vacuum", 0);
    options.descan_px = {2, -1};
    options.aberrations = {{"C10_nm", defocus}};
    auto scan = read_all<float>(simulate::Simulation(options), options.scan_shape);
    const auto near = ::testing::DoubleNear(5e-3);
    EXPECT_THAT(moments(scan, 0), ::testing::Pointwise(near, std::array{1.0, 13.3, 18.1}));
    EXPECT_THAT(moments(scan, 14), ::testing::Pointwise(near, std::array{1.0, 15.3, 17.1}));
  }
}

TEST(Simulation, AFrameDependsOnlyOnItsSeedAndIndex) {
  simulate::Options options = tiny("glass", 5000);
  const auto all = read_all<std::uint16_t>(simulate::Simulation(options), options.scan_shape);
  const double mean = std::accumulate(all.values.begin(), all.values.end(), 0.0) / 15;
  EXPECT_NEAR(mean, 5000, 150);

  std::vector<std::uint16_t> last(all.detector.size());
  simulate::Simulation(options, {.threads = 1, .progress = {}}).read(14, 1, last.data());
  EXPECT_TRUE(std::equal(last.rbegin(), last.rend(), all.values.rbegin()));
  options.seed = 2;
  simulate::Simulation(options).read(14, 1, last.data());
  EXPECT_FALSE(std::equal(last.rbegin(), last.rend(), all.values.rbegin()));
}

TEST(Simulation, RefusesNonsense) {
  const auto with = [](auto change) {
    return [change] {
      simulate::Options options = tiny("graphene", 0);
      change(options);
      const simulate::Simulation simulation(options);
    };
  };
  EXPECT_THAT(with([](auto& o) { o.specimen = "cheese"; }), refused_with("cheese"));
  EXPECT_THAT(with([](auto& o) { o.aberrations = {{"C11_nm", 1}}; }), refused_with("C11_nm"));
  EXPECT_THAT(with([](auto& o) { o.aberrations = {{"C10_nm", 1e6}}; }), refused_with("grid"));
  EXPECT_THAT(with([](auto& o) { o.thickness_nm = NAN; }), refused_with("thickness"));
}

}  // namespace
}  // namespace assay::testing
