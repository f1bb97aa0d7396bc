#pragma once

// For an engine's one .cu file, which instantiates find_entry for its kernels. Without the toolkit
// that file is compiled as C++, and has no entries.

#include "gpu/kernel.h"

#ifdef __CUDACC__
#include <cub/block/block_reduce.cuh>
#endif

namespace assay::gpu {

#ifdef __CUDACC__

template <int kThreads>
struct Block {
  Index index;

  template <typename Work>
  ASSAY_ANYWHERE void each([[maybe_unused]] const Work& work) const {
#ifdef __CUDA_ARCH__
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
#endif
  }

  template <typename Work>
  ASSAY_ANYWHERE auto sum([[maybe_unused]] const Work& work) const -> decltype(work(0)) {
    decltype(work(0)) result{};
#ifdef __CUDA_ARCH__
    using Reduce = cub::BlockReduce<decltype(result), kThreads>;
    __shared__ typename Reduce::TempStorage scratch;
    __shared__ decltype(result) total;
    result = Reduce(scratch).Sum(work(static_cast<int>(threadIdx.x)));
    if (threadIdx.x == 0) total = result;
    __syncthreads();
    result = total;
    __syncthreads();
#endif
    return result;
  }

  template <typename Work>
  ASSAY_ANYWHERE void in_one_warp([[maybe_unused]] int steps,
                                  [[maybe_unused]] const Work& work) const {
#ifdef __CUDA_ARCH__
    if (threadIdx.x < kWarp) {
      for (int step = 0; step < steps; ++step) {
        work(step, static_cast<int>(threadIdx.x));
        __syncwarp();
      }
    }
    __syncthreads();
#endif
  }
};

template <typename Kernel>
constexpr int blocks_at_once() {
  if constexpr (requires { Kernel::kBlocksAtOnce; }) return Kernel::kBlocksAtOnce;
  return 1;
}

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, blocks_at_once<Kernel>())
    run(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
  kernel(Block<Kernel::kThreads>{blockIdx.x}, shared);
}

template <typename... Kernels>
const void* entry_in(List<Kernels...> /*kernels*/, int index) {
  const void* const entries[]{reinterpret_cast<const void*>(&run<Kernels>)...};
  return entries[index];
}

#else

template <typename... Kernels>
const void* entry_in(List<Kernels...> /*kernels*/, int /*index*/) {
  return nullptr;
}

#endif

template <typename Kernels>
const void* find_entry(int index) {
  return entry_in(Kernels{}, index);
}

}  // namespace assay::gpu
