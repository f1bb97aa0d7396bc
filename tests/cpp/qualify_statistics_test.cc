// The verdicts' error rates, on a simulated machine.

#include "core/draws.h"
#include "qualify/statistics.h"
#include "qualify_support.h"
#include "support.h"

namespace assay::qualify {
namespace {

constexpr int kComparisons = 1000;

struct Machine {
  const char* name;
  double noise = 0.03;
  double drift = 0;      // of every run's time, from one run to the next
  double wander = 0;     // a random walk, likewise
  double outliers = 0;   // the chance that a run takes up to four times as long
  double order = 0;      // how much slower the first run of each pair is
  double switching = 0;  // how much slower a run is when the other side ran last
};

struct Tally {
  std::map<Verdict, int> verdicts;
  int covered = 0;
  double confidence = 0;
};

Tally simulate(const Machine& machine, double true_ratio, int pairs = Plan().pairs) {
  std::mt19937_64 random(7);
  draws::Normal<double> normal;
  Tally tally;
  for (int comparison = 0; comparison < kComparisons; ++comparison) {
    testing::VirtualTime time;
    double pace = 1;
    int runs = 0;
    bool candidate_ran_last = false;
    const auto side = [&](bool candidate) {
      return time.side([&, candidate](Index) {
        pace *= std::exp(machine.drift + machine.wander * normal(random));
        double seconds = 0.1 * (candidate ? true_ratio : 1) * pace;
        if (runs++ % 2 == 0) seconds *= 1 + machine.order;
        if (std::exchange(candidate_ran_last, candidate) != candidate)
          seconds *= 1 + machine.switching;
        if (draws::uniform(random) < machine.outliers) seconds *= 1 + 3 * draws::uniform(random);
        return seconds * std::exp(machine.noise * normal(random));
      });
    };
    Plan plan{"simulated", side(false), side(true)};
    plan.pairs = pairs;
    plan.seed = comparison;
    const Record record = compare(plan, time.options());
    const Estimate estimate = record.cases[0].estimate.value();
    ++tally.verdicts[record.verdict()];
    tally.covered += estimate.interval[0] <= true_ratio && true_ratio <= estimate.interval[1];
    tally.confidence = estimate.confidence;
  }
  return tally;
}

// Three standard deviations of a count of covering intervals.
double slack(double confidence) {
  return 3 * std::sqrt(kComparisons * confidence * (1 - confidence));
}

class OnMachine : public ::testing::TestWithParam<Machine> {};
INSTANTIATE_TEST_SUITE_P(
    Simulated, OnMachine,
    ::testing::Values(Machine{.name = "noise"}, Machine{.name = "drift", .drift = 0.005},
                      Machine{.name = "wander", .wander = 0.01},
                      Machine{.name = "outliers", .outliers = 0.05},
                      Machine{.name = "order", .order = 0.03},
                      Machine{.name = "switching", .switching = 0.03},
                      Machine{"everything", 0.03, 0.002, 0.003, 0.03, 0.02, 0.01}),
    [](const auto& machine) { return machine.param.name; });

TEST_P(OnMachine, EqualsAreSeldomToldApart) {
  Tally tally = simulate(GetParam(), 1);
  const int wrong = tally.verdicts[Verdict::faster] + tally.verdicts[Verdict::slower];
  std::printf("told apart %d, covered %d\n", wrong, tally.covered);
  EXPECT_LE(wrong, 0.05 * kComparisons);
  EXPECT_GE(tally.covered, tally.confidence * kComparisons - slack(tally.confidence));
}

TEST_P(OnMachine, ATenPercentGainIsFound) {
  Tally tally = simulate(GetParam(), 0.9);
  std::printf("found %d, covered %d\n", tally.verdicts[Verdict::faster], tally.covered);
  EXPECT_GE(tally.verdicts[Verdict::faster], 0.9 * kComparisons);
  EXPECT_EQ(tally.verdicts[Verdict::slower], 0);
  EXPECT_GE(tally.covered, tally.confidence * kComparisons - slack(tally.confidence));
}

TEST(Statistics, AWildMachineGivesNoFalseVerdicts) {
  Tally tally = simulate({"wild", 0.2, 0.02, 0.05, 0.2, 0.3, 0.2}, 1);
  EXPECT_LE(tally.verdicts[Verdict::faster] + tally.verdicts[Verdict::slower], 0.05 * kComparisons);
  EXPECT_EQ(tally.verdicts[Verdict::equivalent] + tally.verdicts[Verdict::inconclusive] +
                tally.verdicts[Verdict::faster] + tally.verdicts[Verdict::slower],
            kComparisons);
}

TEST(Statistics, IntervalsCoverNeitherLessNorMoreThanTheySay) {
  for (const int pairs : {6, 9, 20, 51}) {
    const Tally tally = simulate({.name = "outliers", .outliers = 0.1}, 0.8, pairs);
    EXPECT_NEAR(tally.covered, tally.confidence * kComparisons, slack(tally.confidence)) << pairs;
  }
}

std::optional<Estimate> estimate_of_ranks(int count) {
  std::vector<Pair> pairs;
  for (int rank = count; rank > 0; --rank)
    pairs.push_back({false, {{kWhole, 1}}, {{kWhole, rank}}});
  return estimate(pairs, kWhole);
}

// The ranks and coverages are those of scipy.stats.binom(n, 0.5).
TEST(Statistics, TheIntervalUsesTheSignTestsRanks) {
  for (const auto& [count, low, coverage] : {std::tuple{6, 1, 0.96875},
                                             {9, 2, 0.9609375},
                                             {20, 6, 0.9586105346679688},
                                             {100, 40, 0.9647997997822951}}) {
    const Estimate found = estimate_of_ranks(count).value();
    EXPECT_THAT(found.interval, ::testing::ElementsAre(low, count + 1 - low));
    EXPECT_NEAR(found.confidence, coverage, 1e-12);
  }
  EXPECT_EQ(estimate_of_ranks(5000).value().interval[0], 2431);
  EXPECT_DOUBLE_EQ(estimate_of_ranks(9).value().ratio, 5);
  EXPECT_FALSE(estimate_of_ranks(5));
}

TEST(Statistics, VerdictsAtTheirBoundaries) {
  const auto verdict = [](double low, double high) { return decide({1, {low, high}}, 0.25, 0.25); };
  EXPECT_EQ(decide({1.3, {1.2, 1.4}}, 0.02, 0.5), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.5, 0.74), Verdict::faster);
  EXPECT_EQ(verdict(0.5, 0.75), Verdict::inconclusive);
  EXPECT_EQ(verdict(0.75, 1.25), Verdict::equivalent);
  EXPECT_EQ(verdict(1.25, 2), Verdict::inconclusive);
  EXPECT_EQ(verdict(1.26, 2), Verdict::slower);
  EXPECT_DOUBLE_EQ(calibrated_effect(0.02, {1, {0.99, 1.01}}), 0.02);
  EXPECT_DOUBLE_EQ(calibrated_effect(0.02, {1, {0.875, 1.03}}), 0.125);
  EXPECT_DOUBLE_EQ(calibrated_effect(0.02, {1, {1.1, 1.25}}), 0.25);
}

}  // namespace
}  // namespace assay::qualify
