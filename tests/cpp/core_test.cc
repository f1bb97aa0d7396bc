#include <numeric>
#include <thread>

#include "core/context.h"
#include "core/memory.h"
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

TEST(Memory, RefusalGivesBothSizes) {
  EXPECT_THAT([] { require_memory("this", 2.5e9, 300000000); },
              refused_with("this needs about 2.5 GB, and 300 MB"));
}

}  // namespace
}  // namespace assay::testing
