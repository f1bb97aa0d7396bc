#include "core/memory.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/os/memory.h"
#include "core/reject.h"

namespace assay {
namespace {

std::string describe_bytes(double bytes) {
  for (const char* unit : {"bytes", "kB", "MB", "GB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.3g} TB", bytes);
}

}  // namespace

Index available_memory() {
  return std::min({os::free_on_machine(), os::free_in_container(), os::free_in_batch_job(),
                   os::free_address_space()});
}

Index usable_memory(Index allowed) {
  if (allowed < 0) reject("The memory limit cannot be {} bytes.", allowed);
  const Index available = available_memory();
  return allowed == 0 ? available : std::min(allowed, available);
}

void require_memory(std::string_view purpose, double bytes, Index limit) {
  if (bytes > static_cast<double>(limit)) {
    const std::string needed = describe_bytes(bytes);
    const std::string left = describe_bytes(static_cast<double>(limit));
    throw NotEnoughMemory(fmt::format("Not enough memory: {} needs {} {}, and {} is available.",
                                      purpose, needed == left ? "just over" : "about", needed,
                                      limit > 1 ? left : "none"));
  }
}

void prefer_huge_pages_within(void* memory, Index bytes) {
  auto space = static_cast<std::size_t>(bytes);
  if (std::align(kHugePageBytes, kHugePageBytes, memory, space) != nullptr)
    os::prefer_huge_pages(memory, static_cast<Index>(space) / kHugePageBytes * kHugePageBytes);
}

void Release::operator()(void* memory) const {
  mapped_bytes > 0 ? os::unmap_pages(memory, mapped_bytes) : std::free(memory);
}

Allocation allocate_bytes(Index bytes, Origin origin) {
  constexpr Index kFewestMapped = Index{128} << 10;
  constexpr Index kWidestVector = 64;
  const bool mapped = origin == Origin::system && bytes >= kFewestMapped;
  const bool huge = bytes >= kHugePageBytes;
  void* memory = mapped ? os::map_pages(bytes)
                        : os::allocate_on_heap(bytes, huge ? kHugePageBytes : kWidestVector);
  // The advice would outlive a block of the heap, so there it covers whole huge pages only.
  if (mapped || huge)
    os::prefer_huge_pages(memory, mapped ? bytes : bytes / kHugePageBytes * kHugePageBytes);
  return {memory, {mapped ? bytes : 0}};
}

}  // namespace assay
