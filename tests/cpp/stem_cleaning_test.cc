#include "assay/stem/scan.h"
#include "stem/clean/clean.h"
#include "support.h"

namespace assay::stem {
namespace {

using ::testing::ElementsAre;
using testing::noisy_disk;
using testing::refused_with;

template <typename T>
CleanScan clean(const testing::Scan<T>& scan, bool repair = true) {
  Context context({});
  return read_and_clean(context, *scan.frames(), {scan.shape, {}, {}, repair});
}

void expect_disk(const CleanScan& scan, const testing::DiskSpec& disk, double tolerance) {
  EXPECT_NEAR(scan.illuminated.center[0], disk.row, tolerance);
  EXPECT_NEAR(scan.illuminated.center[1], disk.column, tolerance);
  EXPECT_NEAR(scan.illuminated.radius, disk.radius, tolerance);
}

TEST(Cleaning, MeasuresTheDiskToAFractionOfAPixel) {
  // Off centre; nearly filling the detector; and cut by its edge.
  for (const testing::DiskSpec disk :
       {testing::DiskSpec{13.5, 17.25, 8.3}, {15.6, 15.4, 15}, {7.2, 16, 10}}) {
    const CleanScan scan = clean(noisy_disk({16, 16}, {32, 32}, disk));
    expect_disk(scan, disk, 0.05);
    EXPECT_EQ(std::ssize(scan.bad_pixels), 0);
    EXPECT_TRUE(scan.bad_frames.empty());
    EXPECT_FALSE(scan.descan.active());
  }
}

TEST(Cleaning, BackgroundAndOtherDisksDoNotInflateIt) {
  const testing::DiskSpec disk{15.3, 12.1, 7.4, 100};
  auto scan = noisy_disk({12, 12}, {32, 48}, disk);
  const auto diffracted = noisy_disk({12, 12}, {32, 48}, {15.3, 36, 7.4, 70});
  for (std::size_t i = 0; i < scan.values.size(); ++i) scan.values[i] += diffracted.values[i] + 15;
  expect_disk(clean(scan), disk, 0.03);
}

TEST(Cleaning, DropsMarkedHotAndDeadPixels) {
  const testing::DiskSpec disk{13.5, 17.25, 8.3, 10};
  auto scan = noisy_disk({12, 12}, {32, 32}, disk);
  for (Index frame = 0; frame < scan.shape.size(); ++frame) {
    scan.at(frame, 12, 15) = 0xFFFF;
    scan.at(frame, 16, 19) = scan.at(frame, 16, 20) = 40;
    scan.at(frame, 10, 20) = 0;
    scan.at(frame, 13, 27) = scan.at(frame, 0, 0) = 60000;
  }
  const CleanScan cleaned = clean(scan);
  expect_disk(cleaned, disk, 0.05);
  EXPECT_EQ(std::ssize(cleaned.bad_pixels), 6);
  EXPECT_LT(std::ranges::max(cleaned.mean_pattern.values), 12);
  for (const DiskPixel& pixel : cleaned.pixels)
    EXPECT_THAT(pixel.mean, ::testing::AllOf(::testing::Gt(3), ::testing::Lt(12)));
}

// Applies change(row, column, value) to every value of a 64 x 64 detector's scan.
template <typename Change>
CleanScan clean_altered(const testing::DiskSpec& disk, const Change& change) {
  const auto counts = noisy_disk({16, 16}, {64, 64}, disk);
  testing::Scan<float> scan{counts.shape, counts.detector};
  for (Index i = 0; i < std::ssize(scan.values); ++i)
    scan.values[i] = change(i / 64 % 64, i % 64, counts.values[i]);
  return clean(scan);
}

TEST(Cleaning, DropsHotClustersAnywhere) {
  const testing::DiskSpec disk{31.3, 32.6, 20};
  for (const Index corner : {0, 4, 25}) {
    for (const Index side : {2, 3}) {
      const CleanScan scan = clean_altered(disk, [&](Index row, Index column, float value) {
        return Shape{side, side - (corner == 0 ? side - 2 : 0)}.contains(row - corner,
                                                                         column - corner - 1)
                   ? 5000
                   : value;
      });
      expect_disk(scan, disk, 0.03);
      EXPECT_LT(std::ranges::max(scan.mean_pattern.values), 33) << corner << ", " << side;
    }
  }
}

TEST(Cleaning, SeesPastGapsAndSeams) {
  const testing::DiskSpec disk{31.3, 32.6, 20};
  const auto with_cross = [&](Index width, auto fill) {
    const CleanScan scan = clean_altered(disk, [&](Index row, Index column, float value) {
      const auto in_gap = [&](Index i) { return i >= 28 && i < 28 + width; };
      return in_gap(row) || in_gap(column) ? fill(value) : value;
    });
    expect_disk(scan, disk, 0.15);
    EXPECT_NEAR(scan.level, 30, 0.5) << width;
  };
  with_cross(6, [](float) { return 65535.0F; });
  with_cross(6, [](float) { return NAN; });
  with_cross(3, [](float) { return 0.0F; });
  with_cross(2, [](float value) { return 2 * value; });
  for (const Index width : {2, 4}) with_cross(width, [](float value) { return 3 * value; });
}

TEST(Cleaning, APedestalOfEitherSignChangesNothing) {
  const testing::DiskSpec disk{31.3, 32.6, 16, 12, 2};
  for (const float pedestal : {-5.0F, 10.0F, 100.0F}) {
    const CleanScan scan =
        clean_altered(disk, [&](Index, Index, float value) { return value + pedestal; });
    expect_disk(scan, disk, 0.05);
    EXPECT_NEAR(scan.descan.slope(0, 0) * 15, 2, 0.1) << pedestal;
    EXPECT_TRUE(scan.bad_frames.empty());
  }
}

TEST(Cleaning, SpikesAreDroppedAndDoNotWidenTheStore) {
  const auto counts = noisy_disk({40, 40}, {20, 20}, {9.5, 9.5, 6});
  testing::Scan<std::uint32_t> scan{
      counts.shape, counts.detector, {counts.values.begin(), counts.values.end()}};
  for (Index frame = 0; frame < scan.shape.size(); ++frame) scan.at(frame, 1, 1) = 70000;
  scan.at(0, 9, 9) = 3000;
  scan.at(2, 7, 12) = 0xFFFFFFFF;
  const CleanScan cleaned = clean(scan);
  EXPECT_THAT(cleaned.warnings,
              ElementsAre(::testing::HasSubstr("1 values were NaN, infinite or marked"),
                          ::testing::HasSubstr("1 values were spikes")));
  for (Index row = 0; row < 40; ++row) EXPECT_LE(cleaned.store.stored(0, row).size(), 40 + 1);
  EXPECT_EQ(std::ssize(cleaned.bad_pixels), 1);
}

TEST(Cleaning, SaturatedCountsAreStillCounts) {
  auto scan = noisy_disk({12, 12}, {20, 20}, {9.5, 9.5, 6});
  for (std::uint16_t& value : scan.values) value = std::min(value * 1700, 0xFFFF);
  EXPECT_GT(clean(scan).mean_pattern(9, 9), 28 * 1700);
}

TEST(Cleaning, FindsSeveralFlybackColumns) {
  auto scan = noisy_disk({2, 30}, {20, 20}, {9.5, 9.5, 6});
  for (const Index frame : {0, 1, 30, 31}) scan.scale_frame(frame, 2);
  EXPECT_THAT(clean(scan).bad_frames, ElementsAre(0, 1, 30, 31));
}

TEST(Cleaning, FindsEmptyOverexposedAndFlybackFrames) {
  auto scan = noisy_disk({3, 20}, {20, 20}, {9.5, 9.5, 6});
  scan.scale_frame(7, 0);
  scan.scale_frame(30, 5);
  const auto displaced = noisy_disk({3, 20}, {20, 20}, {9.5, 11, 6});
  for (const Index frame : {19, 39, 59}) {
    std::copy_n(&displaced.values[frame * 400], 400, &scan.at(frame, 0, 0));
  }
  const CleanScan cleaned = clean(scan);
  EXPECT_THAT(cleaned.bad_frames, ElementsAre(7, 19, 30, 39, 59));
  EXPECT_NEAR(cleaned.mean_pattern(9, 9), 30, 2.5);
  EXPECT_TRUE(clean(scan, false).bad_frames.empty());
}

TEST(Cleaning, AnAbortedScanIsMostlyEmptyFrames) {
  auto scan = noisy_disk({10, 10}, {20, 20}, {9.5, 9.5, 6});
  for (Index frame = 35; frame < 100; ++frame) scan.scale_frame(frame, 0);
  EXPECT_EQ(clean(scan).bad_frames.size(), 65);
}

TEST(Cleaning, SparseFramesAndHolesAreNotFaults) {
  auto sparse = noisy_disk({64, 64}, {20, 20}, {9.5, 9.5, 6, 0.005});
  sparse.at(130, 1, 2) = sparse.at(131, 1, 2) = 1;
  const CleanScan cleaned = clean(sparse);
  EXPECT_TRUE(cleaned.bad_frames.empty());
  EXPECT_EQ(std::ssize(cleaned.bad_pixels), 0);
  auto scan = noisy_disk({10, 20}, {20, 20}, {9.5, 9.5, 6});
  for (Index frame = 0; frame < 200; ++frame) scan.scale_frame(frame, frame % 20 < 5 ? 3 : 1);
  EXPECT_TRUE(clean(scan).bad_frames.empty());
}

TEST(Cleaning, RemovesDescanOnlyWhereItMatters) {
  const testing::DiskSpec drifting{15.2, 16.1, 8, 30, 5};
  const CleanScan scan = clean(noisy_disk({40, 50}, {32, 32}, drifting));
  expect_disk(scan, drifting, 0.05);
  EXPECT_NEAR(scan.descan.slope(0, 0) * 39, 5, 0.02);
  EXPECT_NEAR(scan.descan.slope(1, 1) * 49, -5, 0.02);
  EXPECT_EQ(scan.extra_reads, 0);
  EXPECT_FALSE(clean(noisy_disk({40, 50}, {20, 20}, {9.5, 9.5, 6, 30, 0.05})).descan.active());
}

TEST(Cleaning, ReadsAgainWhenTheSampleMisleads) {
  const testing::DiskSpec disk{9.5, 9.5, 6};
  auto scan = noisy_disk({64, 64}, {20, 20}, disk);
  for (Index frame = 0; frame < scan.shape.size(); ++frame)
    scan.scale_frame(frame, frame / 64 % 2 == 0 ? 1 : 0);
  const CleanScan cleaned = clean(scan);
  EXPECT_EQ(cleaned.extra_reads, 1);
  expect_disk(cleaned, disk, 0.03);
}

TEST(Cleaning, SaysWhyThereIsNoDisk) {
  for (Index side = 12; side < 72; side += 2) {
    EXPECT_THROW(clean(noisy_disk({4, side / 2}, {side, side}, {12, 12, 1000})), NoDiskError)
        << side;
  }
  testing::Scan<float> scan{{8, 8}, {24, 24}};
  EXPECT_THAT([&] { clean(scan); }, refused_with("every count in the scan is zero"));
  for (Index i = 0; i < std::ssize(scan.values); ++i) scan.values[i] = static_cast<float>(i % 24);
  EXPECT_THROW(clean(scan), NoDiskError);
  std::ranges::fill(scan.values, NAN);
  EXPECT_THAT([&] { clean(scan); }, refused_with("NaN"));
}

}  // namespace
}  // namespace assay::stem
