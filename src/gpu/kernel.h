#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "assay/core/tensor.h"

// What kernels are written with. They are ordinary C++, so tests can run all of one on the host.
//
// A kernel is a struct of its arguments, with kThreads, a type Shared, and a call operator that
// takes a block and its Shared memory. The block has an `index`, and runs the kernel in phases:
//
//   block.each(work)                 work(thread) on every thread
//   block.sum(work)                  the same, and gives every thread the sum of the results
//   block.in_one_warp(steps, work)   work(step, lane) on 32 threads, for each step in turn
//
// All threads finish a phase before any starts the next. Code between phases runs on all of them,
// and must neither write memory nor read what a kernel writes. An optional kBlocksAtOnce limits its
// registers, so that a multiprocessor holds that many blocks.
#ifdef __CUDACC__
#define ASSAY_ANYWHERE __host__ __device__ __forceinline__
#define ASSAY_UNROLL _Pragma("unroll")
#define ASSAY_UNROLL_BY_8 _Pragma("unroll 8")
#else
#define ASSAY_ANYWHERE inline
#define ASSAY_UNROLL
#define ASSAY_UNROLL_BY_8
#endif

namespace assay::gpu {

inline constexpr int kWarp = 32;

// An engine's kernels.
template <typename... Kernels>
struct List {};

struct NothingShared {};

// Calls work(i) for i in 0..count-1.
template <typename Work>
struct ForEach {
  static constexpr int kThreads = 256;
  using Shared = NothingShared;

  Work work;
  Index count;

  template <typename Block>
  ASSAY_ANYWHERE void operator()(const Block& block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      if (const Index i = block.index * kThreads + thread; i < count) work(i);
    });
  }
};

// Several numbers that are added up together.
template <int kCount>
struct Sums {
  float values[kCount];

  ASSAY_ANYWHERE float& operator[](int i) { return values[i]; }
  ASSAY_ANYWHERE float operator[](int i) const { return values[i]; }
  // For an index that is not a constant, which would move the values out of their registers.
  [[nodiscard]] ASSAY_ANYWHERE float pick(int wanted) const {
    float value = values[0];
    ASSAY_UNROLL for (int i = 1; i < kCount; ++i) value = i == wanted ? values[i] : value;
    return value;
  }
  ASSAY_ANYWHERE Sums operator+(Sums other) const {
    ASSAY_UNROLL for (int i = 0; i < kCount; ++i) other[i] += values[i];
    return other;
  }
};

struct alignas(8) Complex {
  float real;
  float imag;
};

ASSAY_ANYWHERE Complex operator+(Complex a, Complex b) {
  return {a.real + b.real, a.imag + b.imag};
}
ASSAY_ANYWHERE Complex operator-(Complex a, Complex b) {
  return {a.real - b.real, a.imag - b.imag};
}
ASSAY_ANYWHERE Complex operator*(float a, Complex b) { return {a * b.real, a * b.imag}; }
ASSAY_ANYWHERE Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}
// a b + c in four instructions, where the operators take six.
ASSAY_ANYWHERE Complex multiply_add(Complex a, Complex b, Complex c) {
  return {fmaf(a.real, b.real, fmaf(-a.imag, b.imag, c.real)),
          fmaf(a.real, b.imag, fmaf(a.imag, b.real, c.imag))};
}
ASSAY_ANYWHERE Complex conj(Complex a) { return {a.real, -a.imag}; }
ASSAY_ANYWHERE float norm(Complex a) { return a.real * a.real + a.imag * a.imag; }

// exp(2 pi i turns)
ASSAY_ANYWHERE Complex phasor(float turns) {
  Complex unit{};
#ifdef __CUDA_ARCH__
  sincospif(2 * turns, &unit.imag, &unit.real);
#else
  unit = {static_cast<float>(std::cos(2 * M_PI * turns)),
          static_cast<float>(std::sin(2 * M_PI * turns))};
#endif
  return unit;
}

// Integers add up to the same whatever their order, which floats do not.
ASSAY_ANYWHERE void add_atomically(int* sum, int value) {
#ifdef __CUDA_ARCH__
  atomicAdd(sum, value);
#else
  *sum += value;
#endif
}

template <typename T>
ASSAY_ANYWHERE T smaller(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
ASSAY_ANYWHERE T larger(T a, T b) {
  return a < b ? b : a;
}

}  // namespace assay::gpu
