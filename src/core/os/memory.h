#pragma once

#include "assay/core/image.h"

namespace assay::os {

// The bytes that are left to this process under each limit, or the largest Index without one.
Index free_on_machine();
Index free_in_container();
Index free_address_space();

// Both throw std::bad_alloc. A block from the heap is freed with std::free.
void* allocate_on_heap(Index bytes, Index alignment);
void* map_pages(Index bytes);
void unmap_pages(void* pages, Index bytes);

// These three are advice, and do nothing on a system that takes none.
void prefer_huge_pages(void* pages, Index bytes);
// The system may take the pages back until they are next written, and their contents with them.
void offer_pages(void* pages, Index bytes);
// The heap keeps what is freed, and that would count against a memory limit.
void return_freed_memory();

}  // namespace assay::os
