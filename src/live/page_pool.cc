#include "live/page_pool.h"

#include <vector>

#include "core/memory.h"
#include "live/guarded.h"

namespace assay::live {

std::shared_ptr<std::uint8_t[]> take_page(Index bytes) {
  using Page = std::shared_ptr<std::uint8_t[]>;
  constexpr std::size_t kMostSpare = 16;
  if (bytes > kPageBytes) return allocate_pages<std::uint8_t>(bytes);
  static const auto kSpare = std::make_shared<Guarded<std::vector<Page>>>();
  Page page = kSpare->with([](std::vector<Page>& pages) {
    if (pages.empty()) return Page();
    Page last = std::move(pages.back());
    pages.pop_back();
    return last;
  });
  if (!page) page = allocate_pages<std::uint8_t>(kPageBytes);
  return {page.get(), [page, spare = kSpare](std::uint8_t*) {
            spare->with([&](std::vector<Page>& pages) {
              if (pages.size() < kMostSpare) pages.push_back(page);
            });
          }};
}

}  // namespace assay::live
