#include <gtest/gtest.h>

#include "cases/suite.h"

namespace assay::cases {
namespace {

void expect_parity(const char* part) {
  Suite suite;
  check_parity({part}, {Device::cpu}, suite);
  ASSERT_FALSE(suite.entries.empty());
  for (const Entry& entry : suite.entries)
    EXPECT_EQ(entry.record.verdict(), qualify::Verdict::passed) << entry.record.table();
}

TEST(Density, EveryKernelPassesItsGatesOnEveryTarget) { expect_parity("density"); }
TEST(Ple, EveryKernelPassesItsGatesOnEveryTarget) { expect_parity("ple"); }

}  // namespace
}  // namespace assay::cases
