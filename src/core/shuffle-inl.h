// Compiled once for each Highway target.
#if defined(ASSAY_CORE_SHUFFLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CORE_SHUFFLE_INL_H_
#undef ASSAY_CORE_SHUFFLE_INL_H_
#else
#define ASSAY_CORE_SHUFFLE_INL_H_
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::shuffle::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
// Within each 128-bit block, leaves the lanes of the N vectors in the order first lane of each,
// second lane of each, and so on. With N lanes to a block, that is a transpose.
template <class D, std::size_t N>
HWY_INLINE void interleave(D d, hn::Vec<D> (&vectors)[N]) {
#pragma GCC unroll 4
  for (std::size_t round = 1; round < N; round *= 2) {
    hn::Vec<D> mixed[N];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < N / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, vectors[i], vectors[i + N / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, vectors[i], vectors[i + N / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < N; ++i) vectors[i] = mixed[i];
  }
}
#endif

}  // namespace assay::shuffle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
