#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "assay/core/error.h"
#include "core/draws.h"
#include "core/simd_targets.h"
#include "ssb/cases/noisy_disk.h"

namespace assay::testing {

inline auto refused_with(const std::string& phrase) {
  return ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(phrase));
}

// Checks a property on a hundred cases. `any(low, end)` draws an integer for it.
template <typename Property>
void for_any_case(Property property) {
  for (int seed = 0; seed < 100 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 bits(seed);
    property([&](Index low, Index end) { return draws::integer(bits, low, end); });
  }
}

// Runs a test once for each SIMD target that this machine has.
class OnEveryTarget : public ::testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

#define ASSAY_ON_EVERY_TARGET(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(Simd, Suite, ::testing::ValuesIn(simd_targets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

using cases::DiskSpec;
using cases::noisy_disk;
using cases::read_all;
using cases::Scan;
using cases::type_code;

template <typename T>
double largest_difference(const std::vector<T>& a, const std::vector<T>& b) {
  if (a.size() != b.size()) return INFINITY;
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b[i]);
    if (std::isnan(difference)) return INFINITY;
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace assay::testing
