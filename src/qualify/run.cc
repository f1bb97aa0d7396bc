#include "assay/qualify/run.h"

#include <algorithm>

#include "core/numbers.h"
#include "core/reject.h"
#include "qualify/elements.h"
#include "qualify/machine.h"

namespace assay::qualify {

void Run::add_seconds(std::string_view stage, double seconds) {
  if (stage == kWhole) reject("No stage may be named '{}'.", kWhole);
  auto found = times_.find(stage);
  if (found == times_.end()) found = times_.emplace(stage, 0).first;
  found->second += seconds;
}

void Run::output(const std::string& name, Array values) {
  if (!gated_) return;
  if (Elements::readable(values)) const Elements checked(values);
  if (!outputs_.emplace(name, std::move(values)).second)
    reject("The output '{}' was reported twice.", name);
}

void Run::poison_bytes(std::span<std::byte> bytes) {
  untimed([&] { std::ranges::fill(bytes, poison_); });
}

Index copies_past_cache(Index bytes) {
  return std::min(divide_up(2 * cache_bytes(), std::max<Index>(bytes, 1)), kMaxCopies);
}

}  // namespace assay::qualify
