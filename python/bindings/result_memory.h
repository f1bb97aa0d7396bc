#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <list>
#include <memory>

#include "core/memory.h"
#include "core/numbers.h"
#include "core/os/memory.h"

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
      block = std::make_unique<Block>(round_up(bytes, kHugePageBytes));
    }
    void* data = block->memory.get();
    return {data, {static_cast<std::size_t>(bytes)}, nb::capsule(block.release(), keep)};
  }

 private:
  static constexpr Index kMostKept = Index{512} << 20;

  // From the system, because memory from the heap may be on small pages already.
  struct Block {
    explicit Block(Index size) : bytes(size), memory(allocate_bytes(size, Origin::system)) {}

    Index bytes;
    Allocation memory;
  };
  using Owned = std::unique_ptr<Block>;

  static std::list<Owned>& spare() {
    static std::list<Owned> newest_first;
    return newest_first;
  }

  static void keep(void* freed) noexcept {
    Owned block(static_cast<Block*>(freed));
    if (block->bytes > kMostKept) return;
    os::offer_pages(block->memory.get(), block->bytes);
    spare().push_front(std::move(block));
    Index kept = 0;
    spare().remove_if([&](const Owned& b) { return (kept += b->bytes) > kMostKept; });
  }
};

}  // namespace assay::python
