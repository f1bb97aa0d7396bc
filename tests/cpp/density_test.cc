#include "assay/density/density.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cases/values.h"
#include "support.h"

namespace assay::density {
namespace {

using cases::Values;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

double distance(const Values& x, const Values& y) {
  double squares = 0;
  auto total = static_cast<double>(x.view().size() + 1);  // a gradient may cancel to zero
  for (Index i = 0; i < x.view().size(); ++i) {
    squares += (x[i] - y[i]) * (x[i] - y[i]);
    total += y[i] * y[i];
  }
  return std::sqrt(squares / total);
}

// Each buffer is exactly its size, so the sanitizers see any access past an end.
TEST(Density, AnyShapeMatchesTheReference) {
  testing::for_any_case([](auto any) {
    const bool chunked = any(0, 8) == 0;
    const Index b = any(0, 3);
    const Index t = chunked ? any(256, 280) : any(0, 6);
    const Index g = chunked ? any(1, 3) : any(0, 35);
    const Index n = any(2, 5);
    const Index f = any(0, 20);
    const Index p = count_controls(n);
    std::mt19937 random(1);
    const Values features = Values::normal({b, t, f}, random);
    const Values weight = Values::normal({g * p, f}, random, 0.3);
    const Values cotangent = Values::normal({b, t, g, n, n, 2}, random);
    const auto train = [&](Device device) {
      const Values controls({b, t, g, p});
      const Values grad({b, t, g, p});
      std::array results{Values({b, t, g, n, n, 2}), Values({b, t, f}), Values({g * p, f}),
                         Values({g * p})};
      project({.features = features, .weight = weight, .controls = controls}, {device});
      controlled_scan({.controls = controls, .states = results[0]}, {device});
      controlled_scan_backward({controls, {}, results[0], cotangent, {}, grad}, {device});
      project_backward({features, weight, grad, results[1], results[2], results[3]}, {device});
      return results;
    };
    const auto tuned = train(Device::cpu);
    const auto exact = train(Device::reference);
    for (std::size_t i = 0; i < tuned.size(); ++i) EXPECT_TRUE(distance(tuned[i], exact[i]) < 5e-6);
  });
}

TEST(Density, BadTensorsAreRefusedBeforeAnythingIsWritten) {
  const Extents shape{1, 2, 1, 2, 2, 2};
  std::vector<float> memory(48, 7);
  const Tensor a(memory.data(), shape);
  const MutableTensor states(&memory[16], shape);
  const auto refuses = [&](const Scan& arguments, const char* message) {
    EXPECT_THAT([&] { scan(arguments); }, ThrowsMessage<InputError>(HasSubstr(message)));
    EXPECT_THAT(memory, ::testing::Each(7));
  };
  refuses({a, {}, {}, states}, "c is missing");
  refuses({a, a, {}, {&memory[15], shape}}, "states overlaps a");
  refuses({a, a, {}, states, {&memory[31], {1, 1, 2, 2, 2}}}, "carry_out overlaps states");
  refuses({a, {nullptr, ElementType::float32, shape}, {}, states}, "c is a null pointer");
  refuses(
      {a, {reinterpret_cast<char*>(memory.data()) + 1, ElementType::float32, shape}, {}, states},
      "c is not aligned");
  refuses({{memory.data(), {1, -2, 1, 2, 2, 2}}, a, {}, states}, "a cannot have the shape");
  refuses({{memory.data(), {Index{1} << 40, Index{1} << 40, 1, 2, 2, 2}}, a, {}, states},
          "a spans more than");
}

}  // namespace
}  // namespace assay::density
