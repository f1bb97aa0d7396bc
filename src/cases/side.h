#pragma once

#include <optional>

#include "assay/qualify/run.h"
#include "gpu/queue.h"

namespace assay::cases {

// The device of a case's tuned side.
inline Device tuned_device(const Execution& execution) {
  return execution.device == Device::cuda ? Device::cuda : Device::cpu;
}

// Where one side of a case runs. While one on CUDA lives, Values stand for their copies on the GPU.
class Side {
 public:
  Side(Execution execution, Device device, const qualify::Run& run)
      : execution_(std::move(execution)), gated_(run.gated()) {
    execution_.device = device;
    if (device != Device::cuda) return;
    queue_.emplace(execution_.gpu);
    number_ = ++count;
    on_gpu = this;
  }
  ~Side() { on_gpu = nullptr; }
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;

  operator const Execution&() const { return execution_; }

  // So that a timing covers the kernels, and not just their launch.
  void finish() const {
    if (queue_) queue_->wait();
  }

 private:
  friend class Values;

  static inline thread_local const Side* on_gpu = nullptr;
  static inline thread_local Index count = 0;

  Execution execution_;
  bool gated_;
  std::optional<gpu::Queue> queue_;
  Index number_ = 0;
};

}  // namespace assay::cases
