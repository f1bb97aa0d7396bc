#include <bit>
#include <fstream>

#include "assay/qualify/limits.h"
#include "core/draws.h"
#include "qualify/hash.h"
#include "qualify/shell.h"
#include "qualify_support.h"
#include "support.h"

namespace assay::qualify {
namespace {

using ::testing::HasSubstr;
using testing::refused_with;
using Floats = std::vector<float>;

// The candidate takes half the time, so only a fault can keep it from winning.
class Comparison : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(source); }

  Record run() { return compare(plan, time.options()); }

  static void expect_disqualified(const Record& record, Cause cause, const std::string& phrase) {
    EXPECT_EQ(record.verdict(), Verdict::disqualified);
    EXPECT_EQ(record.deciding_case().cause, cause);
    EXPECT_THAT(record.deciding_case().reason, HasSubstr(phrase));
  }

  // Makes `side` do `more` as well, on each run.
  static void extend(Side& side, const std::function<void(qualify::Run&)>& more) {
    side.run = [first = side.run, more](qualify::Run& run) {
      first(run);
      more(run);
    };
  }

  testing::VirtualTime time;
  Plan plan{"test", time.side(1.0), time.side(0.5)};
  std::string source = ::testing::TempDir() + "baseline" + std::to_string(getpid()) + ".cc";
};

TEST_F(Comparison, AFaultlessQuickCandidateWins) {
  const Record record = run();
  EXPECT_EQ(record.verdict(), Verdict::faster);
  EXPECT_DOUBLE_EQ(record.cases[0].estimate->ratio, 0.5);
  EXPECT_EQ(check(plan).verdict(), Verdict::passed);
}

TEST_F(Comparison, OneFlippedBit) {
  plan.candidate = time.side(0.5, {1, std::bit_cast<float>(std::bit_cast<int>(2.0F) ^ 1), 3});
  expect_disqualified(run(), Cause::gate, "[1] is 2.00000024, not 2");
}

TEST_F(Comparison, ARightObjectiveWithAWrongGradient) {
  plan.gate = parse_gate("atol=1e-6,rtol=1e-7");
  extend(plan.baseline, [](auto& run) { run.output("gradient", Floats{4, 5, 6}); });
  extend(plan.candidate, [](auto& run) { run.output("gradient", Floats{4, 5, 6.1}); });
  const Record record = run();
  expect_disqualified(record, Cause::gate, "on 'gradient'");
  EXPECT_TRUE(record.cases[0].checks.at(1).passed);
}

TEST_F(Comparison, ANan) {
  plan.gate = parse_gate("atol=100");
  plan.candidate = time.side(0.5, {1, NAN, 3});
  expect_disqualified(run(), Cause::gate, "is nan");
}

TEST_F(Comparison, AnOutputNeverReported) {
  extend(plan.baseline, [](auto& run) { run.output("carry", Floats{1}); });
  expect_disqualified(run(), Cause::no_output, "The candidate did not write 'carry'");
  plan.baseline.run = plan.candidate.run = [](auto&) {};
  expect_disqualified(run(), Cause::no_output, "wrote nothing");
}

TEST_F(Comparison, ASharedBufferNeverWritten) {
  Floats buffer{7, 7};
  for (const bool baseline_writes : {true, false}) {
    const auto side = [&](bool writes) {
      return Side{"side", [&buffer, writes](qualify::Run& run) {
                    run.poison(buffer);
                    buffer[0] = 7;
                    if (writes) buffer[1] = 7;
                    run.output("y", buffer);
                  }};
    };
    plan = {"test", side(baseline_writes), side(false)};
    expect_disqualified(run(), Cause::gate, "[1] is -nan");
  }
}

TEST_F(Comparison, AFallbackEvenOnce) {
  extend(plan.candidate, [](auto& run) {
    if (run.turn() > 60) run.fell_back("out of shared memory");
  });
  const Record record = run();
  expect_disqualified(record, Cause::fallback, "fell back: out of shared memory");
  EXPECT_FALSE(record.cases[0].pairs.empty());
}

TEST_F(Comparison, ACandidateMustShowWhereItRan) {
  plan.candidate.backend = "cuda";
  expect_disqualified(run(), Cause::fallback, "did not show that it ran on cuda");
  extend(plan.candidate, [](auto& run) { run.ran_on("cpu"); });
  expect_disqualified(run(), Cause::fallback, "ran on cpu, not cuda");
  extend(plan.candidate, [](auto& run) { run.ran_on("cuda"); });
  EXPECT_EQ(run().verdict(), Verdict::faster);
}

TEST_F(Comparison, ABaselineEditedAfterFreezing) {
  std::ofstream(source) << "int a;";
  plan.baseline.files = {source};
  const Manifest frozen = Manifest::from_json(freeze(plan).json());
  const Record earlier = compare(plan, frozen, time.options());
  EXPECT_EQ(earlier.verdict(), Verdict::faster);
  EXPECT_TRUE(earlier.verify().empty());

  std::ofstream(source) << "int b;";
  expect_disqualified(compare(plan, frozen, time.options()), Cause::changed,
                      source + " has changed");
  EXPECT_THAT(earlier.verify(), ::testing::ElementsAre(HasSubstr(source)));

  extend(plan.candidate, [&](auto&) { std::ofstream(source) << "int c;"; });
  expect_disqualified(run(), Cause::changed, "the baseline file");
}

TEST_F(Comparison, AGateChangedAfterThePlan) {
  Manifest frozen = freeze(plan);
  plan.gate = parse_gate("atol=1");
  expect_disqualified(compare(plan, frozen, time.options()), Cause::changed,
                      "gate changed after freezing, from bitwise to atol=1");
  frozen.plan["gate"] = "atol=1";
  expect_disqualified(compare(plan, frozen, time.options()), Cause::changed, "manifest was edited");

  frozen = freeze(plan);
  plan.gates["y"] = parse_gate("atol=2");
  expect_disqualified(check(plan, frozen), Cause::changed, "gate for y");
}

TEST_F(Comparison, AGainAtSmallSizesDoesNotHideALossAtLarge) {
  std::mt19937 random(1);
  draws::Normal<double> noise(0, 0.02);
  plan.sizes = {1, 8, 512, 2048};
  plan.baseline = time.side([&](Index) { return std::exp(noise(random)); });
  plan.candidate =
      time.side([&](Index size) { return (size <= 8 ? 0.6 : 1.08) * std::exp(noise(random)); });
  const Record record = run();
  EXPECT_EQ(record.cases[0].verdict, Verdict::faster);
  EXPECT_EQ(record.verdict(), Verdict::slower);
  EXPECT_NEAR(record.deciding_case().estimate->ratio, 1.08, 0.02);
}

TEST_F(Comparison, StateThatGoesWrongOnlyLater) {
  int runs = 0;
  plan.candidate.run = [&](qualify::Run& run) {
    time.now += 0.5;
    run.output("y", Floats{1, 2, ++runs < 10 ? 3.0F : 4.0F});
  };
  expect_disqualified(run(), Cause::gate, "[2] is 4");
}

TEST_F(Comparison, CrashesAndOverrunsNeverWin) {
  plan.timeout_s = 0.75;
  expect_disqualified(run(), Cause::timeout, "The baseline ran past its limit of 0.75 s");
  extend(plan.candidate, [](auto&) { throw std::runtime_error("boom"); });
  expect_disqualified(run(), Cause::crash, "boom");
}

TEST_F(Comparison, AnAbsentDeviceIsNotRun) {
  extend(plan.candidate, [](auto& run) {
    if (run.size() != 1) throw Failure(Cause::unavailable, "needs a GPU");
  });
  EXPECT_EQ(run().verdict(), Verdict::not_run);
  plan.sizes = {1, 2};
  EXPECT_EQ(run().verdict(), Verdict::inconclusive);
}

TEST_F(Comparison, StagesAreTimedApartAndOneDecides) {
  const auto side = [&](double preparation, double kernel) {
    return Side{"side", [=, this](qualify::Run& run) {
                  run.untimed([&] { time.now += 64; });
                  run.time("preparation", [&] { time.now += preparation; });
                  run.time("kernel", [&] { time.now += kernel; });
                  run.output("y", Floats{1});
                }};
  };
  plan = {"test", side(1, 1), side(3.5, 0.5)};
  const Record record = run();
  EXPECT_EQ(record.verdict(), Verdict::slower);
  EXPECT_DOUBLE_EQ(record.cases[0].stages.at(kWhole).ratio, 2);
  EXPECT_DOUBLE_EQ(record.cases[0].stages.at("preparation").ratio, 3.5);
  plan.stage = "kernel";
  EXPECT_EQ(run().verdict(), Verdict::faster);
  plan.stage = "transfer";
  expect_disqualified(run(), Cause::no_output, "no stage 'transfer'");
}

TEST_F(Comparison, QuickWorkIsRepeatedAndBlocksAreBalanced) {
  plan = {"test", time.side(1.0 / 1024), time.side(1.0 / 4096)};
  const Case result = run().cases[0];
  EXPECT_THAT(result.repeats, ::testing::ElementsAre(8, 32));
  EXPECT_DOUBLE_EQ(result.estimate->candidate_s, 1.0 / 4096);
  int blocks_led = 0;
  for (int i = 0; i < 20; i += 2) {
    EXPECT_NE(result.pairs.at(i).candidate_first, result.pairs.at(i + 1).candidate_first);
    blocks_led += result.pairs[i].candidate_first ? 1 : 0;
  }
  EXPECT_GT(blocks_led, 0);
  EXPECT_LT(blocks_led, 10);
}

TEST_F(Comparison, CancellingKeepsWhatWasMeasured) {
  plan.sizes = {1, 2, 3};
  Record kept;
  Options options = time.options();
  options.progress = [](std::string_view step, double fraction) {
    if (step == "size 2, pair" && fraction >= 0.5) throw std::runtime_error("stop");
  };
  options.on_interrupt = [&](const Record& record) { kept = record; };
  EXPECT_THROW(compare(plan, options), std::runtime_error);
  ASSERT_TRUE(kept.interrupted);
  EXPECT_EQ(kept.verdict(), Verdict::inconclusive);
  EXPECT_EQ(kept.cases[0].verdict, Verdict::faster);
  EXPECT_EQ(kept.cases[1].pairs.size(), 10);
  EXPECT_EQ(kept.cases[1].verdict, Verdict::inconclusive);
  EXPECT_EQ(kept.cases[2].verdict, Verdict::not_run);
}

TEST_F(Comparison, ARecordSurvivesItsJson) {
  plan.sizes = {1, 2};
  extend(plan.baseline, [](auto& run) { run.output("z", Floats{1}); });
  extend(plan.candidate, [](auto& run) { run.output("z", std::vector(run.size(), 1.0F)); });
  const Record record = run();
  const Record read = Record::from_json(record.json());
  EXPECT_EQ(read.json(), record.json());
  EXPECT_EQ(read.html(), record.html());
  EXPECT_TRUE(read.verify().empty());
}

TEST_F(Comparison, BadPlansAreRefused) {
  const auto refusal = [&](const std::function<void(Plan&)>& spoil) {
    return [spoil, bad = plan]() {
      Plan copy = bad;
      spoil(copy);
      compare(copy);
    };
  };
  EXPECT_THAT(refusal([](Plan& bad) { bad.pairs = 5; }), refused_with("between 6"));
  EXPECT_THAT(refusal([](Plan& bad) { bad.sizes = {2, 2}; }), refused_with("twice"));
  EXPECT_THAT(refusal([](Plan& bad) { bad.min_effect = NAN; }), refused_with("smallest effect"));
  EXPECT_THAT(refusal([](Plan& bad) { bad.candidate = {}; }), refused_with("Both sides"));
  EXPECT_THAT(refusal([](Plan& bad) { bad.input_files = {"absent"}; }), refused_with("absent"));
}

TEST(Hash, IsSha256) {  // the example in FIPS 180
  EXPECT_EQ(hash_text("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Shell, AFolderIsQuotedForItsPlace) {
  EXPECT_EQ(fill_in(R"(f {size} ${size} {out} "{out}" '{out}')", 8, "/a b'$"),
            R"(f 8 ${size} /a\ b\'\$ "/a b'\$" '/a b'\''$')");
}

TEST(Limits, TheOneThatNeedsLongerBinds) {
  const Limits limits{10, 100, 50, 1};
  EXPECT_EQ(utilisation(limits, {20, 100, 0}, 4).limit, "copy");
  EXPECT_DOUBLE_EQ(utilisation(limits, {20, 100, 0}, 4).fraction, 0.5);
  EXPECT_EQ(utilisation(limits, {20, 100, 100}, 4).limit, "FMA");
  EXPECT_DOUBLE_EQ(utilisation(limits, {20, 100, 100}, 4).fraction, 0.75);
}

}  // namespace
}  // namespace assay::qualify
