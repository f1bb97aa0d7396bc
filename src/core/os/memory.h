#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <string_view>

#include "assay/core/image.h"

namespace assay::os {

inline constexpr Index kUnlimited = std::numeric_limits<Index>::max();

// The number after `key` in a kernel table, or the file's first word if `key` is empty.
std::optional<Index> read_number(const std::filesystem::path& path, std::string_view key = {});

Index resident_bytes();

// The bytes that are left to this process under each limit, or kUnlimited.
Index free_on_machine();
Index free_in_container(const std::filesystem::path& root = "/");
Index free_in_batch_job();
Index free_address_space();

// Both throw std::bad_alloc. A block from the heap is freed with std::free.
void* allocate_on_heap(Index bytes, Index alignment);
void* map_pages(Index bytes);
void unmap_pages(void* pages, Index bytes);

// These four are advice, and do nothing on a system that takes none.
void prefer_huge_pages(void* pages, Index bytes);
// The system may take the pages back until they are next written, and their contents with them.
void offer_pages(void* pages, Index bytes);
// The heap keeps what is freed, and that would count against a memory limit.
void return_freed_memory();
// From now on, in the whole process, a large block goes back as soon as it is freed.
void keep_no_large_blocks();

}  // namespace assay::os
