#include <limits>

#include "stem/store/read.h"
#include "stem/store/store_kernels.h"
#include "support.h"

namespace assay::stem {
namespace {

using testing::Scan;

const Circle kRegion{{3.2, 19.5}, 17};

double stored(const RawScan& raw, Index frame, Index slot) {
  const Index columns = raw.store.scan.columns;
  double value = 0;
  raw.store.visit_row(frame / columns, [&](const auto& row_of) {
    PixelStore::Scratch scratch;
    value = row_of(slot, scratch)[frame % columns];
  });
  return value;
}

// The first block of rows holds bytes, the second 16-bit counts, and the third `odd` as well.
template <typename T>
void expect_faithful_read(T odd, double odd_reads_as, float ceiling = INFINITY) {
  Scan<T> scan{{31, 23}, {7, 41}};
  std::mt19937 random(1);
  for (T& value : scan.values) value = static_cast<T>(random() % 100);
  if constexpr (sizeof(T) > 1) scan.at(300, 3, 20) = 30000;
  scan.at(700, 2, 18) = odd;

  Context context({});
  const RawScan raw =
      read_scan(context, *scan.frames(), {ReadGrid::whole(scan.shape), kRegion, {}, ceiling});
  const FrameMoments moments = measure_frames(context, raw.store, raw.slots, 0);
  EXPECT_EQ(raw.spikes, std::isfinite(ceiling) ? 1 : 0);
  EXPECT_EQ(raw.invalid, std::isfinite(static_cast<double>(odd)) ? 0 : 1);
  EXPECT_LE(raw.store.stored(0, 0).size(), 23 + 1);
  Image<double> sum(scan.detector);
  Index wrong = 0;
  for (Index frame = 0; frame < scan.shape.size(); ++frame) {
    double total = 0;
    Eigen::Vector3d inside(0, 0, 0);
    for (Index pixel = 0; pixel < scan.detector.size(); ++pixel) {
      const Index row = pixel / scan.detector.columns;
      const Index column = pixel % scan.detector.columns;
      const bool is_odd = frame == 700 && row == 2 && column == 18;
      const double value = is_odd ? odd_reads_as : static_cast<double>(scan.at(frame, row, column));
      total += value;
      sum(row, column) += value;
      if (!kRegion.contains(row, column)) continue;
      wrong += stored(raw, frame, raw.slots(row, column)) == value ? 0 : 1;
      inside += value * Eigen::Vector3<Index>(1, row, column).cast<double>();
    }
    wrong += raw.frame_totals[frame] == total && moments.totals[frame] == inside[0] ? 0 : 1;
    wrong += moments.centers[frame].isApprox(inside.tail<2>() / inside[0]) ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0) << testing::type_code<T>() << " with " << +odd;
  EXPECT_EQ(raw.sum.values, sum.values);
}

class Reading : public testing::OnEveryTarget {};
ASSAY_ON_EVERY_TARGET(Reading);

TEST_P(Reading, KeepsEveryValueOfEveryType) {
  expect_faithful_read<std::uint8_t>(255, 255);
  expect_faithful_read<std::uint16_t>(65535, 65535);
  expect_faithful_read<std::uint32_t>(65535, 65535);
  expect_faithful_read<std::uint32_t>(65536 + 7, 65536 + 7);
  expect_faithful_read<std::uint64_t>(std::uint64_t{1} << 32, 4294967296.0);
  expect_faithful_read<std::int8_t>(-1, -1);
  expect_faithful_read<std::int16_t>(-2, -2);
  expect_faithful_read<std::int32_t>(65536, 65536);
  expect_faithful_read<std::int64_t>(-3, -3);
  expect_faithful_read<float>(0.5F, 0.5);
  expect_faithful_read<double>(-0.25, -0.25);
  expect_faithful_read<long double>(1e6L, 1e6);
}

TEST_P(Reading, SpikesAndMissingValuesBecomeZero) {
  expect_faithful_read<std::uint16_t>(0xFFFF, 0, 40000);
  expect_faithful_read<std::uint32_t>(0xFFFFFFFF, 0, 40000);
  expect_faithful_read<std::uint32_t>(0xFFFFFFFF, 0, 1e6);
  expect_faithful_read<float>(-1e9F, 0, 40000);
  expect_faithful_read<float>(NAN, 0);
  expect_faithful_read<double>(-std::numeric_limits<double>::infinity(), 0);
}

TEST_P(Reading, PackingKeepsEveryCountInLittleRoom) {
  std::mt19937 random(1);
  for (const Index columns : {1, 2, 7, 64, 129, 700}) {
    for (const auto& [dose, most_bytes] :
         {std::pair{0.0, 0.0}, {0.02, 0.1}, {9.0, 0.6}, {90.0, 1.0}}) {
      std::vector<std::uint8_t> values(6 * columns);
      for (auto& value : values) value = dose == 0 ? 0 : draws::poisson(random, dose);
      std::vector<std::uint8_t> room(PackedBlock::most_bytes(2, {3, columns}));
      const PackedBlock block(values.data(), 3 * columns, 2, {3, columns}, room.data());
      std::vector<std::uint8_t> scratch(columns + 1);
      for (Index i = 0; i < 6; ++i)
        EXPECT_TRUE(std::equal(&values[i * columns], &values[i * columns] + columns,
                               block.row(i / 3, i % 3, scratch.data())));
      EXPECT_LE(block.bytes_of(0), 3 * (most_bytes * columns + 20));
    }
  }
}

TEST_P(Reading, SumsOfLargeCountsAreExact) {
  Scan<std::uint16_t> scan{{2, 300}, {3, 37}};
  std::ranges::fill(scan.values, 65535);
  Context context({});
  const RawScan raw =
      read_scan(context, *scan.frames(), {ReadGrid::whole(scan.shape), kRegion, {}});
  EXPECT_THAT(raw.sum.values, ::testing::Each(65535.0 * 600));
  EXPECT_THAT(raw.frame_totals, ::testing::Each(65535.0 * 111));
}

}  // namespace
}  // namespace assay::stem
