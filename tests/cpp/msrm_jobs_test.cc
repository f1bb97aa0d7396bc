// msrm from file to file. Python's tests go further, but these also run under the sanitizers.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <random>

#include "assay/core/error.h"
#include "assay/io/table.h"
#include "assay/jobs/msrm.h"

namespace assay::jobs {
namespace {

class MsrmJobs : public ::testing::Test {
 protected:
  // Both modalities are a slow wave in thousands, with a little noise. The second lags by 1 s.
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    std::ofstream table(folder_ / "streams.csv");
    table << "time,early,late\n";
    for (int t = 0; t < 60; ++t) {
      table << fmt::format("{},{},{}\n", t, 1000 * std::sin(0.4 * t) + 50 * std::sin(t * t),
                           1000 * std::sin(0.4 * (t - 1)) + 50 * std::cos(t * t));
    }
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path write_manifest(std::string_view model, std::string_view settings) {
    std::ofstream(folder_ / "manifest.json")
        << R"({"model": ")" << model << R"(", "settings": {"features": 1, )" << settings << R"(,
             "responses": {"x": {}, "y": {"kernel": {"family": "Gaussian", "width": 0.5}}}},
           "streams": [
             {"participant": "a", "modality": "x", "file": "streams.csv", "columns": ["early"]},
             {"participant": "a", "modality": "y", "file": "streams.csv", "columns": ["late"]}]})";
    return folder_ / "manifest.json";
  }

  std::filesystem::path folder_ = std::filesystem::path(::testing::TempDir()) /
                                  fmt::format("assay-msrm-{}", std::random_device()());
  std::filesystem::path model_ = folder_ / "model.h5";
};

TEST_F(MsrmJobs, EachModelPredictsWhatIsLeftOut) {
  for (const auto& [kind, settings] :
       {std::pair<std::string, std::string>("r", R"("latent_dt": 1)"),
        {"map", R"("search": {"starts": 1})"},
        {"posterior", R"("search": {"starts": 1}, "sampler": {"warmup": 20, "draws": 5})"}}) {
    SCOPED_TRACE(kind);
    const std::filesystem::path manifest = write_manifest(kind, settings);
    const MsrmFitOutcome fitted = run(MsrmFitJob{manifest, model_});
    EXPECT_EQ(std::holds_alternative<msrm::Model>(fitted.model), kind == "r");
    EXPECT_TRUE(std::filesystem::exists(folder_ / "model.html"));

    MsrmPredictJob job{model_, manifest, folder_ / "out"};
    job.donors.targets.insert({"a", "y"});
    const MsrmPrediction stream = run(job).predictions.at(0);
    EXPECT_GT(stream.scores.value().r2, 0.95);
    EXPECT_EQ(stream.sd.values.empty(), kind == "r");
    EXPECT_EQ(io::load_table(stream.file).values(30, 1), stream.mean(30, 0));

    job.donors = {};
    job.step_s = 10;
    const MsrmPrediction path = run(job).predictions.at(0);
    EXPECT_THAT(path.times, ::testing::ElementsAre(0, 10, 20, 30, 40, 50));
    EXPECT_EQ(path.file.filename(), "run-01_latent.csv");
    EXPECT_FALSE(path.scores);
  }
}

TEST_F(MsrmJobs, AFitThatIsCancelledAtTheLastMomentSavesNothing) {
  const auto stop = [](std::string_view stage, double) {
    if (stage == "save") throw std::domain_error("stop");
  };
  const MsrmFitJob job{write_manifest("r", R"("latent_dt": 1)"), model_, {.progress = stop}};
  EXPECT_THROW(run(job), std::domain_error);
  EXPECT_FALSE(std::filesystem::exists(model_));
}

TEST_F(MsrmJobs, AManifestIsReadWithoutAFit) {
  const MsrmManifest manifest = read_msrm_manifest(write_manifest("r", R"("latent_dt": 1)"));
  EXPECT_EQ(manifest.model, MsrmManifest::Kind::r);
  EXPECT_EQ(manifest.data.at(1).times.size(), 60);
  EXPECT_THROW(read_msrm_manifest(write_manifest("mcmc", R"("latent_dt": 1)")), InputError);
}

}  // namespace
}  // namespace assay::jobs
