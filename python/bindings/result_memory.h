#pragma once

#include <nanobind/ndarray.h>
#include <sys/mman.h>

#include <algorithm>
#include <list>

#include "core/memory.h"
#include "core/numbers.h"

namespace assay::python {

namespace nb = nanobind;

// Memory for the kernels' large results. The system clears fresh pages more slowly than a kernel
// fills them, so the last blocks to be freed are kept, as pages that it may take back at will.
// The GIL guards this.
class ResultMemory {
 public:
  static nb::ndarray<nb::numpy, std::uint8_t> allocate(Index bytes) {
    auto& spare = spare_blocks();
    const auto fits = [&](const Block& b) { return b.bytes >= bytes && b.bytes / 2 <= bytes; };
    auto block = std::make_unique<Block>();
    if (const auto found = std::ranges::find_if(spare, fits); found != spare.end()) {
      *block = std::move(*found);
      spare.erase(found);
    } else {
      block->bytes = round_up(bytes, kHugePage);
      block->memory = Buffer<std::uint8_t>(block->bytes);
    }
    std::uint8_t* data = block->memory.data();
    return {data, {static_cast<std::size_t>(bytes)}, nb::capsule(block.release(), keep)};
  }

 private:
  static constexpr Index kHugePage = Index{2} << 20;
  static constexpr Index kMostKept = Index{512} << 20;

  struct Block {
    Buffer<std::uint8_t> memory;
    Index bytes = 0;
  };

  static std::list<Block>& spare_blocks() {
    static std::list<Block> newest_first;
    return newest_first;
  }

  static void keep(void* freed) noexcept {
    const std::unique_ptr<Block> block(static_cast<Block*>(freed));
    if (block->bytes > kMostKept) return;
    madvise(block->memory.data(), block->bytes, MADV_FREE);
    spare_blocks().push_front(std::move(*block));
    Index kept = 0;
    spare_blocks().remove_if([&](const Block& b) { return (kept += b.bytes) > kMostKept; });
  }
};

}  // namespace assay::python
