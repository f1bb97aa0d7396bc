#pragma once

#include <nanobind/ndarray.h>
#include <sys/mman.h>

#include <algorithm>
#include <list>
#include <memory>
#include <new>

#include "assay/core/image.h"

namespace assay::python {

namespace nb = nanobind;

// Memory for the kernels' large results. The system clears fresh pages more slowly than a kernel
// fills them, so the last blocks to be freed are kept, as pages that it may take back at will.
// The GIL guards this.
class ResultMemory {
 public:
  static nb::ndarray<nb::numpy, std::uint8_t> allocate(Index bytes) {
    const auto fits = [&](const Owned& b) { return b->bytes >= bytes && b->bytes / 2 <= bytes; };
    Owned block;
    if (const auto found = std::ranges::find_if(spare(), fits); found != spare().end()) {
      block = std::move(*found);
      spare().erase(found);
    } else {
      block = std::make_unique<Block>((bytes + kHugePage - 1) / kHugePage * kHugePage);
    }
    void* data = block->data;
    return {data, {static_cast<std::size_t>(bytes)}, nb::capsule(block.release(), keep)};
  }

 private:
  static constexpr Index kHugePage = Index{2} << 20;
  static constexpr Index kMostKept = Index{512} << 20;

  // A mapping of its own, because memory from the heap may be on small pages already.
  struct Block {
    explicit Block(Index size)
        : bytes(size),
          data(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
      if (data == MAP_FAILED) throw std::bad_alloc();
      madvise(data, size, MADV_HUGEPAGE);
    }
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { munmap(data, bytes); }

    Index bytes;
    void* data;
  };
  using Owned = std::unique_ptr<Block>;

  static std::list<Owned>& spare() {
    static std::list<Owned> newest_first;
    return newest_first;
  }

  static void keep(void* freed) noexcept {
    Owned block(static_cast<Block*>(freed));
    if (block->bytes > kMostKept) return;
    madvise(block->data, block->bytes, MADV_FREE);
    spare().push_front(std::move(block));
    Index kept = 0;
    spare().remove_if([&](const Owned& b) { return (kept += b->bytes) > kMostKept; });
  }
};

}  // namespace assay::python
