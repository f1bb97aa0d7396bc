#include "core/draws.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "core/poisson.h"

namespace assay {
namespace {

// The values are those of libstdc++ 12's distributions.
TEST(Draws, DependOnTheSeedAlone) {
  std::mt19937_64 bits(5);
  EXPECT_DOUBLE_EQ(draws::uniform(bits, -1.0, 3.0), 1.6922596158857122);
  draws::Normal normal(1.0, 2.0);
  for (const double expected : {-0.24476491077026452, 1.5346106199674259, 3.0226575654464947})
    EXPECT_NEAR(normal(bits), expected, 1e-14);
  const std::array<double, 4> weights{1, 0, 2, 4};
  for (const Index expected : {2, 0, 3, 2, 3, 2, 2, 2})
    EXPECT_EQ(draws::weighted_index(bits, weights), expected);
}

TEST(Draws, PoissonCountsDependOnTheSeedAlone) {
  std::mt19937 bits(5);
  const std::vector<std::pair<double, Index>> totals{
      {0.3, 315}, {5, 5027}, {12, 12094}, {60, 59813}, {10000, 10001284}};
  for (const auto& [mean, expected] : totals) {
    Index total = 0;
    for (int i = 0; i < 1000; ++i) total += draws::poisson(bits, mean);
    EXPECT_EQ(total, expected) << mean;
  }
}

}  // namespace
}  // namespace assay
