#include "simulate/multiply.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulate/multiply.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::simulate::HWY_NAMESPACE {

// Spelled out, because std::complex's product checks for infinities and so does not vectorise.
void multiply_pairs(float* HWY_RESTRICT values, const float* HWY_RESTRICT factors, Index count) {
  for (Index i = 0; i < 2 * count; i += 2) {
    const float real = values[i];
    const float imaginary = values[i + 1];
    values[i] = real * factors[i] - imaginary * factors[i + 1];
    values[i + 1] = real * factors[i + 1] + imaginary * factors[i];
  }
}

}  // namespace assay::simulate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::simulate {

HWY_EXPORT(multiply_pairs);

void multiply(std::complex<float>* values, const std::complex<float>* factors, Index count) {
  HWY_DYNAMIC_DISPATCH(multiply_pairs)
  (reinterpret_cast<float*>(values), reinterpret_cast<const float*>(factors), count);
}

}  // namespace assay::simulate
#endif
