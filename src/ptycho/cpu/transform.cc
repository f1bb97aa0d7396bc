#include "ptycho/cpu/transform.h"

#include <complex>

#include "core/numbers.h"

namespace assay::ptycho::cpu {

Transform::Transform(Index length) : side(length), order(length) {
  const auto blocks = static_cast<int>(side / kBlock);
  const int first = blocks <= 16 ? blocks : blocks <= 32 ? 4 : 8;
  for (const int radix : {first, blocks / first}) {
    if (radix == 1) break;
    Stage stage{radix, length, {}};
    for (Index i = 0; i < length; ++i) {
      const Index steps = i / radix * (i % radix);
      const std::complex<float> twiddle(
          std::polar(1.0, -2 * kPi * static_cast<double>(steps) / static_cast<double>(length)));
      stage.twiddles.insert(stage.twiddles.end(), {twiddle.real(), twiddle.imag()});
    }
    stages.push_back(std::move(stage));
    length /= radix;
  }
  const Index part = side / first;
  for (Index slot = 0; slot < side; ++slot)
    order[slot] = slot / part + first * (slot % part / kBlock) + blocks * (slot % kBlock);
}

}  // namespace assay::ptycho::cpu
