#include "core/memory.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/os/memory.h"
#include "core/reject.h"

namespace assay {
namespace {

std::string describe_bytes(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6)
                     : fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace

Index available_memory() {
  return std::min({os::free_on_machine(), os::free_in_container(), os::free_address_space()});
}

Index usable_memory(Index allowed) {
  if (allowed < 0) reject("The memory limit cannot be {} bytes.", allowed);
  const Index available = available_memory();
  return allowed == 0 ? available : std::min(allowed, available);
}

void require_memory(std::string_view purpose, double bytes, Index limit) {
  if (bytes > static_cast<double>(limit)) {
    reject("Not enough memory: {} needs about {}, and {} is available.", purpose,
           describe_bytes(bytes), describe_bytes(static_cast<double>(std::max<Index>(limit, 0))));
  }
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
