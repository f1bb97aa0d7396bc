#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "assay/msrm/archive.h"
#include "assay/msrm/donors.h"
#include "cases/suite.h"
#include "msrm/random.h"
#include "msrm/regularized/alternation.h"
#include "msrm/regularized/band.h"

namespace assay::msrm {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

// The test vectors: an Identity modality with one value masked, and a Gaussian one.
Data test_data() {
  const std::array<std::vector<double>, 2> clocks{{{0, 1, 2, 3, 4, 5}, {0.5, 2, 3.5, 5}}};
  Data data;
  for (const int m : {0, 1}) {
    Matrix values({std::ssize(clocks[m]), 3 - m});
    for (Index n = 0; n < values.shape.rows; ++n) {
      for (int f = 0; f < 3 - m; ++f) values(n, f) = std::sin(1 + m + 0.7 * clocks[m][n] + 1.3 * f);
    }
    Flags mask(values.values.size(), 1);
    if (m == 0) mask[2 * 3 + 1] = 0;
    data.push_back(make_stream("a", "run", std::to_string(m), clocks[m], values, mask));
  }
  return data;
}

MatrixXd test_loadings(int m) {
  return MatrixXd::NullaryExpr(
      2, 3 - m, [&](Index k, Index f) { return std::cos(1 + m + 2 * f + 3 * k * (f + 1)); });
}

const Kernel kGaussian{Family::gaussian, {0.5, 0.8}};

Settings r_settings() {
  return {.features = 2,
          .latent_dt = 1,
          .responses = Responses{{"0", {}}, {"1", {.kernel = kGaussian, .estimate = false}}},
          .latent_ridge = 0.1,
          .latent_timescale = 2,
          .edge_observations = Edges::include};
}

bayesian::Settings gp_settings() {
  bayesian::Settings settings{.features = 2,
                              .responses = {{"1", {kGaussian, Pooling::shared}}},
                              .factor_anchors = {{"a", "0", 0}, {"a", "0", 1}},
                              .edge_observations = Edges::include,
                              .search = {.starts = 3},
                              .sampler = {.chains = 2, .warmup = 100, .draws = 20}};
  const bayesian::Prior flat{bayesian::Prior::Family::uniform, 0, 1, 0, 5};
  settings.priors = {flat, 1e9, 1e9, {{"1", {{"width", flat}, {"lag", flat}}}}};
  return settings;
}

Terms test_terms(LoadingScaling scaling) {
  const Data data = test_data();
  Settings settings = regularized::complete(r_settings(), data);
  settings.loading_penalty_scaling = scaling;
  Context context({});
  const Catalog catalog(data, context);
  const Grid grid = regularized::make_grid(settings, catalog.domains[0]);
  EXPECT_EQ(grid.start, -4);
  EXPECT_EQ(grid.count, 13);
  const regularized::Design design(settings, catalog, catalog.scalings(context), {grid}, context);
  const Model model{settings, {"a"}};
  const regularized::Setup setup(model, design);
  regularized::Alternation state(setup, {{}, kGaussian}, context);
  state.set_loadings({test_loadings(0), test_loadings(1)});
  state.paths[0][0] =
      MatrixXd::NullaryExpr(2, 13, [](Index k, Index l) { return std::sin(0.5 * (l - 4) + k); });
  return state.terms(regularized::Coordinates(settings, design));
}

TEST(Msrm, RegularizedObjectiveMatchesTheTestVector) {
  const Terms terms = test_terms(LoadingScaling::pair);
  EXPECT_NEAR(terms.reconstruction, 1.268943646615, 1e-12);
  EXPECT_NEAR(terms.latent_penalty, 0.1 * 0.977201577943 + 0.4 * 0.251195359078, 1e-12);
  EXPECT_NEAR(terms.loading_penalty, 2.006757401803e-3, 1e-15);
  EXPECT_NEAR(terms.total, 1.469148705443, 1e-12);
  EXPECT_NEAR(test_terms(LoadingScaling::feature).loading_penalty, 0.784330253854e-3, 1e-15);
}

TEST(Msrm, EveryFormMatchesTheTestVector) {
  bayesian::Settings settings = gp_settings();
  settings.defaults = Defaults::multimodalsrm;
  const bayesian::Problem problem(settings, test_data());
  std::vector<double> x;
  for (const int m : {0, 1}) {
    const MatrixXd loadings = test_loadings(m);
    x.insert(x.end(), loadings.data(), loadings.data() + loadings.size());
  }
  x.insert(x.end(), {0, 0.1, 0.2, -0.1, 0, 0.2, 0.3, 0.5, 0.8});
  for (const char* form : {"banded", "grouped", "dense"}) {
    const bayesian::Value value = problem.value_gradient(x, bayesian::parse_form(form));
    const std::vector<double>& g = value.gradient;
    EXPECT_NEAR(value.negative_log_likelihood, 36.652264086502, 1e-11) << form;
    EXPECT_THAT((std::vector{g[2], g[11], g[16], g[17], g[18]}),
                Pointwise(DoubleNear(1e-8),
                          {-0.469443307, 2.313665726, -15.593872212, 4.136720307, -0.408859589}))
        << form;
  }
}

TEST(Msrm, EveryKernelPassesItsGatesOnEveryTarget) {
  cases::Suite suite;
  cases::check_parity({"msrm"}, {Device::cpu}, suite);
  ASSERT_FALSE(suite.entries.empty());
  for (const cases::Entry& entry : suite.entries)
    EXPECT_EQ(entry.record.verdict(), qualify::Verdict::passed) << entry.record.table();
}

TEST(Msrm, BandSolvesAtAwkwardSizes) {
  Random random(0);
  for (const Index size : {1, 5, 12, 13, 50}) {
    for (const Index width : {1, 2, 9, 31}) {
      regularized::Band band(size, width);
      for (Index j = 0; j < size; ++j) {
        for (Index i = 0; i < std::min(width, size - j); ++i)
          band.from_diagonal(j)[i] = i == 0 ? 40 : random.normal();
      }
      const VectorXd x = random.normals(size);
      const VectorXd right = band.multiply(x);
      ASSERT_TRUE(band.factorize());
      EXPECT_LT((band.solve(right) - x).norm(), 1e-13) << size << " by " << width;
    }
  }
}

TEST(Msrm, RegularizedModelPredictsAlikeAfterItsArchive) {
  Settings settings = r_settings();
  settings.responses->back().second = {kGaussian};
  settings.latent_pooling = LatentPooling::population;
  settings.init = Init::hybrid;
  settings.n_init = 2;
  Data data = test_data();
  for (Stream stream : test_data()) {
    stream.participant = "b";
    data.push_back(stream);
  }
  const Model model = fit(settings, data);
  const auto copy = std::get<Model>(from_archive(to_archive(model)));
  const auto predicted = [&](const Model& fitted) {
    return predict(fitted, condition(fitted, {data[0]})[0], "b", "1", data[1].times).values.values;
  };
  EXPECT_EQ(predicted(copy), predicted(model));
  data[2].participant = "new";
  EXPECT_EQ(calibrate(copy, {data[2]}, {.against_training = true}).mappings.size(), 5);
}

TEST(Msrm, PosteriorDoesNotDependOnThreads) {
  bayesian::Settings settings = gp_settings();
  settings.priors = {.filters = settings.priors.filters};
  settings.run_baseline_sd = {{"0", 0.5}};
  settings.noise_timescales = {{"1", 2}};
  const bayesian::Problem problem(settings, test_data());
  const bayesian::Model one = fit(problem, bayesian::Inference::posterior, {.threads = 1});
  const auto two = std::get<bayesian::Model>(
      from_archive(to_archive(fit(problem, bayesian::Inference::posterior, {.threads = 2}))));
  EXPECT_TRUE(best_of(one.starts).qualified());
  EXPECT_EQ(one.chains[1].draws.values, two.chains[1].draws.values);
  const std::vector<double> times{-1, 2.5};
  const bayesian::Moments moments = two.problem().latent(two.draws(4), "run", times);
  EXPECT_EQ(moments.valid, (Flags{0, 1}));
  EXPECT_GT(moments.standard_deviation()(1, 0), 0);
}

TEST(Msrm, ProgressCancelsEveryJob) {
  bayesian::Settings settings = gp_settings();
  settings.sampler.warmup = 100000000;
  const bayesian::Problem problem(settings, test_data());
  const auto stop = [](std::string_view stage, double) {
    if (stage == "sample") throw std::domain_error("stop");
  };
  EXPECT_THROW(fit(problem, bayesian::Inference::posterior, {.progress = stop}), std::domain_error);
}

TEST(Msrm, APosteriorOfSeveralFactorsNeedsAnchors) {
  bayesian::Settings settings = gp_settings();
  settings.factor_anchors.clear();
  const bayesian::Problem problem(settings, test_data());
  EXPECT_EQ(fit(problem, bayesian::Inference::map).starts.size(), 3);
  EXPECT_THAT([&] { fit(problem, bayesian::Inference::posterior); },
              ThrowsMessage<InputError>(HasSubstr("factor_anchors")));
}

TEST(Msrm, DonorsFollowTheSourceAndAreNeverTargets) {
  const Data data{{"a", "run", "x"}, {"a", "run", "y"}, {"b", "run", "x"}, {"b", "run", "y"}};
  const auto chosen = [&](std::string_view source) {
    const Donors donors{{{"a", "x"}, {"b", "y"}}, parse_donor_source(source)};
    std::string names;
    for (const Stream& stream : donors.choose(data, "a"))
      names += stream.participant + stream.modality;
    return names;
  };
  EXPECT_EQ(chosen("within"), "ay");
  EXPECT_EQ(chosen("across"), "bx");
  EXPECT_EQ(chosen("both"), "aybx");
  EXPECT_THROW(chosen("all"), InputError);
}

TEST(Msrm, SettingsNameTheirFaults) {
  EXPECT_THAT([] { parse_settings(R"({"featurs": 2})"); },
              ThrowsMessage<InputError>(HasSubstr("'featurs'")));
  EXPECT_THAT([] { parse_settings(R"({"responses": {"bold": {"bounds": {"lag": 3}}}})"); },
              ThrowsMessage<InputError>(HasSubstr("settings.responses.bold.bounds.lag")));
  EXPECT_EQ(bayesian::parse_prior(R"({"lower": {"float": "-inf"}})").lower, -INFINITY);
  EXPECT_THAT([] { bayesian::parse_prior(R"({"lower": {"float": "low"}})"); },
              ThrowsMessage<InputError>(HasSubstr("prior.lower")));
}

}  // namespace
}  // namespace assay::msrm
