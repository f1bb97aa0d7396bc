#include <gtest/gtest.h>

#include <complex>

#include "assay/qualify/gate.h"
#include "support.h"

namespace assay::qualify {
namespace {

using ::testing::HasSubstr;
using testing::refused_with;
using Floats = std::vector<float>;
using Doubles = std::vector<double>;

template <typename A, typename B>
Check gated(std::string_view gate, const A& expected, const B& actual) {
  return apply_gate(parse_gate(gate), Array::of(expected), Array::of(actual));
}

TEST(Gate, BitwiseCatchesAnyOneFlippedBit) {
  testing::for_any_case([](auto any) {
    std::vector<std::uint32_t> raw(any(1, 100));
    for (std::uint32_t& word : raw) word = any(0, Index{1} << 32);
    Array expected = Array::of(raw);
    expected.type =
        std::array{ElementType::float32, ElementType::int32, ElementType::bytes}[any(0, 3)];
    Array actual = expected;
    const Index bit = any(0, 32 * std::ssize(raw));
    actual.bytes[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_TRUE(!apply_gate({}, expected, actual).passed);
  });
}

TEST(Gate, UlpCountsRepresentableValues) {
  testing::for_any_case([](auto any) {
    const auto digits = static_cast<double>(any(-999, 1000));
    const double start = std::ldexp(digits, any(-1150, 1000));
    const Index steps = any(1, 20);
    const double toward = any(0, 2) == 0 ? -INFINITY : INFINITY;
    double end = start;
    for (int i = 0; i < steps; ++i) end = std::nextafter(end, toward);
    EXPECT_TRUE(gated("ulp=" + std::to_string(steps), Doubles{start}, Doubles{end}).passed);
    EXPECT_TRUE(!gated("ulp=" + std::to_string(steps - 1), Doubles{start}, Doubles{end}).passed);
  });
}

TEST(Gate, SignedZerosDifferOnlyInTheirBits) {
  EXPECT_FALSE(gated("bitwise", Floats{0.0F}, Floats{-0.0F}).passed);
  EXPECT_TRUE(gated("ulp=0", Floats{0.0F}, Floats{-0.0F}).passed);
}

TEST(Gate, TolerancesAddUpAndScaleWithTheBaseline) {
  const Doubles expected{100, 0};
  EXPECT_DOUBLE_EQ(gated("atol=1,rtol=0.03", expected, Floats{102, 0.25}).used, 0.5);
  EXPECT_TRUE(gated("of_largest=0.01", expected, Doubles{100, 1}).passed);
  EXPECT_DOUBLE_EQ(gated("l2=0.1", expected, Doubles{103, 4}).used, 0.5);
  EXPECT_FALSE(gated("l2=0.04", expected, Doubles{103, 4}).passed);
  EXPECT_FALSE(gated("l2=0.04", Doubles{0}, Doubles{1e-300}).passed);
  const Check check = gated("rtol=0.5", expected, Doubles{100, 0.125});
  EXPECT_EQ(check.failures, 1);
  EXPECT_EQ(check.detail, "1 of 2 elements fail; [1] is 0.125, not 0");
}

TEST(Gate, NoGateLetsAnUnexpectedNanOrInfinityThrough) {
  for (const char* gate :
       {"bitwise", "ulp=1e18", "atol=1e300,rtol=1e300", "of_largest=9", "l2=9"}) {
    for (const double odd : {NAN, INFINITY}) {
      EXPECT_FALSE(gated(gate, Doubles{1, 2}, Doubles{1, odd}).passed) << gate;
      EXPECT_FALSE(gated(gate, Doubles{1, odd}, Doubles{1, 2}).passed) << gate;
      EXPECT_TRUE(gated(gate, Doubles{1, odd}, Doubles{1, odd}).passed) << gate;
    }
    EXPECT_FALSE(gated(gate, Doubles{INFINITY}, Doubles{-INFINITY}).passed) << gate;
    EXPECT_THAT(gated(gate, Doubles{NAN}, Doubles{NAN}).detail, HasSubstr("every element is NaN"));
  }
  EXPECT_FALSE(gated("of_largest=0.1", Doubles{INFINITY, 1}, Doubles{INFINITY, 9}).passed);
}

TEST(Gate, LargeIntegersAreExact) {
  using Longs = std::vector<std::uint64_t>;
  for (const char* gate : {"ulp=4", "atol=0.5"})
    EXPECT_FALSE(gated(gate, Longs{~0ULL}, Longs{~0ULL - 1}).passed);
}

TEST(Gate, ComplexErrorsAreDistancesInThePlane) {
  using Complexes = std::vector<std::complex<float>>;
  EXPECT_DOUBLE_EQ(gated("atol=10", Complexes{{1, 1}}, Complexes{{4, 5}}).used, 0.5);
  EXPECT_FALSE(gated("ulp=8", Complexes{{1, 1}}, Complexes{{1, -1}}).passed);
}

TEST(Gate, TypesAndShapesMustAgree) {
  EXPECT_EQ(gated("ulp=9", Doubles{1}, Floats{1}).detail, "its type is float32, not float64");
  EXPECT_EQ(gated("atol=9", Floats{1, 2}, Floats{1}).detail, "its shape is (1), not (2)");
  Array cut = Array::of(Floats{1, 2});
  cut.bytes.pop_back();
  EXPECT_THAT([&] { apply_gate({}, cut, cut); }, refused_with("cannot have 7 bytes"));
}

TEST(Gate, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(parse_gate(" RTOL = 1E-7, atol=0.000001 ").text(), "atol=1e-06,rtol=1e-07");
  EXPECT_EQ(parse_gate("Bitwise").text(), "bitwise");
  EXPECT_EQ(parse_gate("rtol=0").text(), "atol=0");
  for (const char* text :
       {"", "ulp", "ulp=", "ulp=-1", "atol=nan", "atol=inf", "atol=1,", "atol=1x", "atol=1,atol=2",
        "ulp=1,atol=2", "bitwise,ulp=1", "close", "=1"}) {
    EXPECT_THAT([&] { parse_gate(text); }, refused_with("A gate is")) << text;
  }
}

}  // namespace
}  // namespace assay::qualify
