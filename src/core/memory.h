#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>

#include "assay/core/image.h"

namespace assay {

// What this process can still allocate, given the machine, its container and its address limit.
Index available_memory();

// Refuses a job whose `purpose` takes more than `limit` bytes.
void require_memory(std::string_view purpose, double bytes, Index limit);

// Aligned for any vector, and on huge pages when large. Throws std::bad_alloc.
void* allocate_aligned(Index bytes);

// Uninitialised, aligned storage for trivially copyable values.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : data_(static_cast<T*>(allocate_aligned(size * sizeof(T)))) {}
  Buffer(Index size, T fill) : Buffer(size) { std::uninitialized_fill_n(data(), size, fill); }

  T* data() { return data_.get(); }
  [[nodiscard]] const T* data() const { return data_.get(); }
  T& operator[](Index i) { return data()[i]; }
  const T& operator[](Index i) const { return data()[i]; }

 private:
  struct Free {
    void operator()(T* pointer) const { std::free(pointer); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace assay
