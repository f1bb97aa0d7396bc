#pragma once

#include <mutex>
#include <utility>

namespace assay::live {

// A value that several threads use.
template <typename T>
class Guarded {
 public:
  template <typename Use>
  auto with(const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(value_);
  }
  [[nodiscard]] T get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  T exchange(T value) {
    const std::lock_guard lock(mutex_);
    return std::exchange(value_, std::move(value));
  }

 private:
  mutable std::mutex mutex_;
  T value_{};
};

}  // namespace assay::live
