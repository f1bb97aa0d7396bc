#pragma once

#include <map>
#include <mutex>

#include "gpu/runtime.h"

namespace assay::testing {

// Stands in for CUDA while it lives, and runs every engine's kernels on the host. Its memory and a
// block's start as NaN, and the host can touch its memory only through transfers.
class GpuEmulator final : public gpu::Runtime {
 public:
  GpuEmulator();
  ~GpuEmulator() override;

  // Threads run one after another. If the order within a phase matters, a GPU would have a race.
  bool backwards = false;
  Index capacity = Index{1} << 31;
  Index launches = 0;
  Index blocking_calls = 0;  // those that a graph could not capture, or that allocate
  gpu::Stream last_stream = nullptr;

  int current() override { return 0; }
  void select(int index) override;
  std::string name() override { return "emulator"; }
  Index free_bytes() override { return capacity - used_; }
  void aside(const std::function<void(gpu::Stream)>& work) override { work(this); }
  void* allocate(Index bytes, gpu::Stream stream) override;
  void release(void* memory, gpu::Stream stream) noexcept override;
  void* allocate_pinned(Index bytes) override { return std::malloc(bytes); }
  void release_pinned(void* memory) noexcept override { std::free(memory); }
  bool reaches(const void* memory) override;
  void upload(const void* from, Index bytes, void* to, gpu::Stream stream) override;
  void download(const void* from, Index bytes, void* to, gpu::Stream stream) override;
  void copy(const void* from, Index bytes, void* to, gpu::Stream stream) override;
  void clear(void* memory, Index bytes, gpu::Stream stream) override;
  void wait(gpu::Stream stream) override;
  void launch(const gpu::Launch& launch, gpu::Stream stream) override;
  gpu::Fft plan_fft(gpu::Transform transform, Shape shape, Index count,
                    gpu::Stream stream) override;
  void multiply(const gpu::Product& product, gpu::Stream stream) override;
  double sum_squares(const double* values, Index count, gpu::Stream stream) override;
  bool factor(const gpu::Matrix& square, Index size, gpu::Stream stream) override;
  void divide(const gpu::Matrix& lower, const gpu::Matrix& rows, Shape shape,
              gpu::Stream stream) override;

 private:
  class Access;
  void require_held(const void* memory, Index bytes) const;

  std::recursive_mutex mutex_;
  std::map<const char*, Index> arrays_;  // each one's bytes
  Index used_ = 0;
};

}  // namespace assay::testing
