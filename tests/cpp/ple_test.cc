#include "assay/ple/ple.h"

#include <gtest/gtest.h>

#include "cases/values.h"
#include "support.h"

namespace assay::ple {
namespace {

using cases::Values;

// Each buffer is exactly its size, so the sanitizers see any access past an end.
TEST(Ple, AStepInPlaceEqualsItsChainAtAnyShape) {
  testing::for_any_case([](auto any) {
    const Index t = any(0, 70);
    const Index h = any(1, 5);
    const Index n = any(1, 200);
    const Index taps = any(1, 6);
    const Index dilation = any(1, 5);
    const ElementType type = any(0, 2) == 0 ? ElementType::float32 : ElementType::bfloat16;
    std::mt19937 random(1);
    const auto draw = [&](const Extents& shape) {
      return Values::normal(shape, random).converted(type);
    };
    const Values residual = draw({t, h, n});
    const Values key = draw({t, h, n});
    const Values value = draw({t, n});
    const Values gains = draw({h, n});
    const Values weight = draw({h, n, taps});
    const Values history = draw({2, (taps - 1) * dilation, h, n});
    const std::array<Index, 3> starts{0, any(0, t + 1), t};
    const std::array<Index, 2> slots{1, 0};
    const std::array<Index, 2> accepted{any(0, starts[1] + 1), any(0, t - starts[1] + 1)};
    const Sequences sequences{{starts.data(), {3}}, {slots.data(), {2}}, {accepted.data(), {2}}};
    const Gate gating{key, value, gains, gains, gains, Gains::direct};
    const Conv conv{weight, dilation};

    const Values fused = residual.converted(type);
    const Values fused_history = history.converted(type);
    step({fused, gating, conv, fused_history, sequences, fused, Values({t, h, 2})});

    const Values gated({t, h, n}, type);
    const Values normed({t, h, n}, type);
    const Execution alone{.threads = 1};
    gate(residual, gating, {gated, normed}, alone);
    conv_residual({residual, gated, normed, conv, history, sequences, residual}, alone);
    update_history({normed, sequences, history}, alone);
    EXPECT_TRUE(std::ranges::equal(fused.as<std::byte>(), residual.as<std::byte>()));
    EXPECT_TRUE(std::ranges::equal(fused_history.as<std::byte>(), history.as<std::byte>()));
  });
}

}  // namespace
}  // namespace assay::ple
