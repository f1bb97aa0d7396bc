// SSB from file to file. Python's tests go further, but these also run under the sanitizers.

#include <fmt/format.h>

#include "assay/io/load.h"
#include "assay/jobs/ssb.h"
#include "assay/simulate/simulate.h"
#include "support.h"

namespace assay::jobs {
namespace {

class SsbJobs : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    job_.settings = {.voltage_kV = 200, .semiangle_mrad = 25, .scan_step_A = 0.25};
    job_.search.search = ssb::Search::primary;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path simulate_scan(const std::string& name, double C10_nm) {
    simulate::Options options;
    options.scan_shape = {24, 24};
    options.detector_shape = {16, 16};
    options.electrons = 50000;
    options.aberrations = {{"C10_nm", C10_nm}};
    io::save_npy(folder_ / name, simulate::Simulation(options));
    return folder_ / name;
  }

  std::filesystem::path folder_ = std::filesystem::path(::testing::TempDir()) /
                                  fmt::format("assay-jobs-{}", std::random_device()());
  SsbJob job_;
};

TEST_F(SsbJobs, EveryMethodsResultReloadsWhole) {
  const auto frames = io::load(simulate_scan("scan.npy", -4));
  job_.settings.mask = Image<std::uint8_t>({16, 16});
  job_.settings.mask(8, 9) = 1;
  for (int method = 0; method <= static_cast<int>(ssb::Method::wdd); ++method) {
    job_.image.method = static_cast<ssb::Method>(method);
    const auto [result, paths, skipped] = run(job_, frames, folder_ / "result.h5");
    const ssb::Result again = load_result(paths.hdf5);
    EXPECT_EQ(again.json(), result.json());
    EXPECT_EQ(again.phase.values, result.phase.values);
    EXPECT_EQ(again.settings.mask.values, job_.settings.mask.values);
    EXPECT_EQ(report_html(again), report_html(result));
  }
}

TEST_F(SsbJobs, ASeriesTakesItsOpticsFromTheFirstScanWithASignal) {
  const std::vector inputs{folder_ / "vacuum.npy", simulate_scan("a.npy", -4),
                           simulate_scan("b.npy", -6)};
  job_.search = {};
  job_.refit = ssb::Refit::none;
  Series series(job_, inputs, folder_ / "results");
  const auto run_scan = [&](std::size_t i) {
    return run(series.job(), io::load(inputs[i]), series.outputs()[i]);
  };
  series.note_finished(0, 0);
  ASSERT_TRUE(series.awaits_optics());
  const ssb::Fit first = run_scan(1).result.fit;
  series.note_finished(1, first.trusted_order);
  ASSERT_FALSE(series.awaits_optics());

  const SsbOutcome second = run_scan(2);
  EXPECT_EQ(second.result.fit.aberrations["C10_nm"], first.aberrations["C10_nm"]);
  EXPECT_FALSE(second.skipped);
  EXPECT_TRUE(run_scan(2).skipped);
  EXPECT_THAT([&] { run_scan(1); }, testing::refused_with("overwrite an input"));
}

}  // namespace
}  // namespace assay::jobs
