#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "assay/core/execution.h"
#include "core/tensor_checks.h"
#include "gpu/kernel.h"
#include "gpu/runtime.h"

namespace assay::gpu {

// Defined in entries.h.
template <typename Kernels>
const void* find_entry(int index);

template <typename Kernel, typename... Kernels>
constexpr int index_in(List<Kernels...> /*kernels*/) {
  static_assert((std::is_same_v<Kernel, Kernels> || ...), "List the kernel among its engine's.");
  int index = 0;
  static_cast<void>(((std::is_same_v<Kernel, Kernels> || (++index, false)) || ...));
  return index;
}

// An array in the GPU's memory. Copies share it.
template <typename T>
class Array {
 public:
  Array() = default;
  Array(std::shared_ptr<void> memory, Index size) : memory_(std::move(memory)), size_(size) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index bytes() const { return size_ * Index{sizeof(T)}; }

 private:
  std::shared_ptr<void> memory_;
  Index size_ = 0;
};

// One stream of one GPU, which is the calling thread's while this lives. The first on each GPU
// checks that a small kernel gives the host's answer. Throws Unavailable.
class Queue {
 public:
  explicit Queue(const Gpu& where = {});
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] Stream stream() const { return where_.stream; }
  [[nodiscard]] const Gpu& where() const { return where_; }  // with the GPU's index filled in

  // Refuses memory that a kernel could not reach.
  void require_reachable(std::span<const Footprint> tensors) const;

  template <typename T>
  [[nodiscard]] Array<T> allocate(Index size) const {
    return {allocate_bytes(size * Index{sizeof(T)}), size};
  }

  template <typename T>
  [[nodiscard]] Array<T> zeros(Index size) const {
    Array<T> array = allocate<T>(size);
    runtime_.clear(array.data(), array.bytes(), stream());
    return array;
  }

  template <typename Values>
  [[nodiscard]] auto upload(const Values& values) const {
    auto array =
        allocate<std::remove_cvref_t<decltype(*values.data())>>(static_cast<Index>(values.size()));
    runtime_.upload(values.data(), array.bytes(), array.data(), stream());
    return array;
  }

  template <typename T>
  [[nodiscard]] std::vector<T> download(const Array<T>& array) const {
    std::vector<T> values(array.size());
    runtime_.download(array.data(), array.bytes(), values.data(), stream());
    return values;
  }

  void wait() const { runtime_.wait(stream()); }

  template <typename Kernels, typename Kernel>
  void launch(const Kernel& kernel, Index blocks) const {
    static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4096);
    if (blocks == 0) return;
    runtime_.launch({typeid(Kernel), find_entry<Kernels>(index_in<Kernel>(Kernels{})), &kernel,
                     blocks, Kernel::kThreads},
                    stream());
  }

  template <typename Kernels, typename Work>
  void for_each(const Work& work, Index count) const {
    launch<Kernels>(ForEach<Work>{work, count},
                    (count + ForEach<Work>::kThreads - 1) / ForEach<Work>::kThreads);
  }

 private:
  [[nodiscard]] std::shared_ptr<void> allocate_bytes(Index bytes) const;
  void check_once() const;

  Runtime& runtime_;
  Gpu where_;
  int previous_;
};

}  // namespace assay::gpu
