#include <atomic>
#include <complex>
#include <numeric>
#include <thread>
#include <utility>

#include "core/context.h"
#include "core/long_tasks.h"
#include "core/memory.h"
#include "core/text.h"
#include "support.h"

namespace assay::testing {
namespace {

using ::testing::ElementsAre;

TEST(ArrayFrames, FollowsNegativeAndTransposedStrides) {
  std::vector<std::int32_t> ramp(12);
  std::iota(ramp.begin(), ramp.end(), 0);
  const auto frames = view_frames({&ramp[6], "=i4", {2, 3, 2}, {-24, 4, 12}});
  EXPECT_THAT(read_all<std::int32_t>(*frames, {1, 2}).values,
              ElementsAre(6, 9, 7, 10, 8, 11, 0, 3, 1, 4, 2, 5));
}

TEST(ArrayFrames, SwapsForeignBytes) {
  const std::array<std::uint8_t, 4> bytes{1, 2, 3, 4};
  const auto read = [&](const char* type) {
    return read_all<std::uint16_t>(*view_frames({bytes.data(), type, {1, 1, 2}, {}}), {1, 1})
        .values;
  };
  EXPECT_THAT(read(">u2"), ElementsAre(0x0102, 0x0304));
  EXPECT_THAT(read("<u2"), ElementsAre(0x0201, 0x0403));
}

TEST(ArrayFrames, RefusesWhatIsNotAScan) {
  const auto view = [](const std::string& type, const std::vector<Index>& shape) {
    return [=] { view_frames({nullptr, type, shape, {}}); };
  };
  EXPECT_THAT(view("<c8", {2, 2, 2}), refused_with("'<c8'"));
  EXPECT_THAT(view("|O", {2, 2, 2}), refused_with("'|O'"));
  EXPECT_THAT(view("<u2", {2, 2}), refused_with("this array has 2"));
  EXPECT_THAT(view("<u2", {0, 2, 2}), refused_with("0 frames"));
  EXPECT_THAT(view("<u2", {2, 2, kMaxDetectorSide + 1}), refused_with("detector shape"));
  EXPECT_THAT(view("<u2", {Index{1} << 40, Index{1} << 40, 2, 2}), refused_with("scan shape"));
}

TEST(Frames, RefusesReadsPastTheEnd) {
  const auto frames = view_frames({nullptr, "<u2", {3, 2, 2}, {}});
  EXPECT_THAT([&] { frames->read(2, 2, nullptr); }, refused_with("there are 3"));
  EXPECT_THAT([&] { frames->read(-1, 1, nullptr); }, refused_with("there are 3"));
}

TEST(Frames, NeverGuessesAScanShape) {
  const auto frames = view_frames({nullptr, "<u2", {16, 2, 2}, {}});
  const FramesInfo& info = frames->info();
  EXPECT_THAT([&] { return info.resolve_scan_shape({}); }, refused_with("no scan shape"));
  EXPECT_THAT(
      [&] {
        return info.resolve_scan_shape(Shape{3, 5});
      },
      refused_with("needs 15 frames"));
  EXPECT_EQ(info.resolve_scan_shape(Shape{2, 8}), (Shape{2, 8}));
}

TEST(ElementType, IsFoundByNameByKindAndByCppType) {
  for (std::size_t i = 0; i < kElementTraits.size(); ++i) {
    const auto type = static_cast<ElementType>(i);
    EXPECT_EQ(find_element_type(name_of(type)), type);
    EXPECT_EQ(find_element_type(kind_of(type), size_of(type)).has_value(), kind_of(type) != 'V');
  }
  EXPECT_EQ(name_of(ElementType::bytes), "bytes");
  EXPECT_EQ(find_element_type("datetime64[ns]"), std::nullopt);
  EXPECT_EQ(element_type_of<std::complex<float>>(), ElementType::complex64);
  EXPECT_EQ(element_type_of<long long>(), ElementType::int64);
  EXPECT_EQ(element_type_of<bool>(), ElementType::boolean);
}

TEST(Frames, RefusesASourceThatDoesNotHoldCounts) {
  struct Waves : Frames {
    Waves() { info_.element_type = ElementType::complex64; }
    void read_frames(Index, Index, std::byte*) const override {}
  };
  EXPECT_THAT([] { Waves().read(0, 0, nullptr); }, refused_with("not complex64"));
}

TEST(ParseNumber, TakesOnlyAWholeNumberThatFits) {
  EXPECT_EQ(parse_number<double>(" +2.5e-1\r\n"), 0.25);
  EXPECT_EQ(parse_number<int>("-007"), -7);
  for (const char* text : {"", " ", "+", "+-1", "++1", "1 2", "1x", "0x10", "1e999"})
    EXPECT_EQ(parse_number<double>(text), std::nullopt) << text;
  EXPECT_EQ(parse_number<int>("1.0"), std::nullopt);
  EXPECT_EQ(parse_number<int>("4294967296"), std::nullopt);
  EXPECT_EQ(parse_number<unsigned>("-1"), std::nullopt);
}

TEST(Context, FoldsInOrder) {
  Context context({});
  std::vector<Index> seen;
  context.fold_in_order(
      500, [](Index i) { return i; }, [&](Index, Index i) { seen.push_back(i); });
  EXPECT_EQ(seen.size(), 500);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
}

TEST(Context, ProgressRunsOnTheCallerAndCanCancel) {
  const auto caller = std::this_thread::get_id();
  Context context({.progress = [&](std::string_view stage, double) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    throw std::runtime_error(std::string(stage));
  }});
  std::map<std::string, double> seconds;
  const Context::Stage stage(context, "work", seconds);
  EXPECT_THAT([&] { context.for_each(100000, [](Index) {}); },
              ::testing::ThrowsMessage<std::runtime_error>("work"));
}

TEST(Context, NestedLoopsRunEachTaskOnce) {
  Context context({});
  for (const Index count : {0, 1, 2, 37, 1000}) {
    std::vector<std::atomic<int>> runs(count * 9);
    context.for_each(count,
                     [&](Index i) { context.for_each(9, [&](Index j) { ++runs[9 * i + j]; }); });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count * 9);
  }
}

TEST(Context, HoldsAtMostTwoResultsAThread) {
  Context context({});
  const auto token = std::make_shared<int>();
  long most = 0;
  context.fold_in_order(
      500, [&](Index) { return std::shared_ptr(token); },
      [&](Index, const std::shared_ptr<int>&) { most = std::max(most, token.use_count() - 1); });
  EXPECT_LE(most, 2 * context.threads());
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Threads, AFailedTaskStopsTheRest) {
  const Execution execution;
  const auto fail = [](Index i, int) {
    if (i == 0) throw std::runtime_error("first");
  };
  EXPECT_THAT([&] { Threads(execution, "work").for_each(Index{1} << 50, fail); },
              ::testing::ThrowsMessage<std::runtime_error>("first"));
}

// The caller may get no task, and must still have its chance to cancel.
TEST(Threads, EveryLoopReportsItsEndToTheCaller) {
  for (const int count : {1, 0}) {
    double reported = 0;
    const Execution execution{.threads = count,
                              .progress = [&](std::string_view, double done) { reported = done; }};
    const Threads threads(execution, "work");
    threads.for_each(5, [](Index, int) {});
    EXPECT_EQ(std::exchange(reported, 0), 1);
    threads.fold_in_order(
        5, [](Index i) { return i; }, [](Index, Index) {});
    EXPECT_EQ(reported, 1);
  }
}

TEST(PerThread, EachThreadKeepsItsOwn) {
  const PerThread<int> scratch([] { return 7; });
  scratch.local() = 8;
  std::thread([&] { EXPECT_EQ(scratch.local()++, 7); }).join();
  EXPECT_EQ(scratch.local(), 8);
}

TEST(LongTasks, RunOnceEach) {
  std::vector<int> runs(5);
  run_long_tasks({}, "chains", 5, [&](Index i, LongTask&) { ++runs[i]; });
  EXPECT_THAT(runs, ::testing::Each(1));
}

TEST(LongTasks, AreCancelledInTheirLoops) {
  const Execution cancelling{.progress = [](std::string_view stage, double) {
    throw std::runtime_error(std::string(stage));
  }};
  const auto endless = [](Index, LongTask& task) {
    while (true) task.context.for_each(1, [](Index) {});
  };
  EXPECT_THAT([&] { run_long_tasks(cancelling, "chains", 3, endless); },
              ::testing::ThrowsMessage<std::runtime_error>("chains"));
}

TEST(Memory, EveryBlockIsAlignedAndWritable) {
  for (const Origin origin : {Origin::heap, Origin::system}) {
    for (const Index bytes : {Index{1}, Index{200001}, kHugePageBytes + 1}) {
      const Allocation block = allocate_bytes(bytes, origin);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block.get()) % 64, 0);
      std::fill_n(static_cast<char*>(block.get()), bytes, 'x');
    }
    EXPECT_NE(allocate_bytes(0, origin), nullptr);
  }
}

TEST(Memory, RefusalGivesBothSizes) {
  EXPECT_THAT([] { require_memory("this", 2.5e9, 300000000); },
              refused_with("this needs about 2.5 GB, and 300 MB"));
}

}  // namespace
}  // namespace assay::testing
