#include "core/ledger.h"

#include "support.h"

namespace assay {
namespace {

struct CountingCache : MemoryLedger::Cache {
  [[nodiscard]] Index whole_bytes() const override { return 300; }
  void give_way(std::string_view /*purpose*/) override { ++asked; }

  int asked = 0;
};

TEST(Ledger, AReservationLastsAsLongAsItsHolder) {
  MemoryLedger ledger(1000);
  {
    const auto reservation = ledger.reserve(600);
    EXPECT_THAT([&] { ledger.leave_room("the work", 500); }, testing::refused_with("the work"));
  }
  ledger.leave_room("the work", 500);
  ledger.leave_room("the next work", 900);
  EXPECT_EQ(ledger.claimed_bytes(), 900);
}

TEST(Ledger, TheCacheHasTheRestAndGivesWay) {
  MemoryLedger ledger(1000);
  auto cache = std::make_shared<CountingCache>();
  ledger.lend_rest_to(cache);
  const auto reservation = ledger.reserve(100);
  ledger.leave_room("the work", 800);
  EXPECT_EQ(cache->asked, 1);
  EXPECT_EQ(ledger.spare_bytes(), 600);
  cache.reset();
  EXPECT_EQ(ledger.spare_bytes(), 900);
}

}  // namespace
}  // namespace assay
