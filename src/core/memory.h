#pragma once

#include <memory>
#include <string_view>

#include "assay/core/error.h"
#include "assay/core/image.h"

namespace assay {

// What this process can still allocate, given the machine, its container or batch job, and
// its own limits.
Index available_memory();

// What is available of the `allowed` bytes. Zero allows everything.
Index usable_memory(Index allowed);

struct NotEnoughMemory : InputError {
  using InputError::InputError;
};

// Refuses a job whose `purpose` takes more than `limit` bytes.
void require_memory(std::string_view purpose, double bytes, Index limit);

inline constexpr Index kHugePageBytes = Index{2} << 20;

// For the whole huge pages within a block that something else allocated, and has not yet touched.
void prefer_huge_pages_within(void* memory, Index bytes);

enum class Origin {
  heap,   // quick to get again, because the heap keeps what is freed
  system  // a large block has pages of its own, which go back to the system when it is freed
};

struct Release {
  void operator()(void* memory) const;

  Index mapped_bytes = 0;
};
using Allocation = std::unique_ptr<void, Release>;

// Uninitialised, aligned for any vector, and on huge pages when large. Throws std::bad_alloc.
Allocation allocate_bytes(Index bytes, Origin origin);

// For values that count against a memory limit only until they are freed.
template <typename T>
std::shared_ptr<T[]> allocate_pages(Index count) {
  const std::shared_ptr<void> owner = allocate_bytes(count * Index{sizeof(T)}, Origin::system);
  return {owner, static_cast<T*>(owner.get())};
}

// Uninitialised, aligned storage for trivially copyable values.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : data_(allocate_bytes(size * Index{sizeof(T)}, Origin::heap)) {}
  Buffer(Index size, T fill) : Buffer(size) { std::uninitialized_fill_n(data(), size, fill); }

  T* data() { return static_cast<T*>(data_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(data_.get()); }
  T& operator[](Index i) { return data()[i]; }
  const T& operator[](Index i) const { return data()[i]; }

 private:
  Allocation data_;
};

}  // namespace assay
