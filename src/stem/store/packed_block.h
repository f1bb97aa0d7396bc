#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory.h"

namespace assay::stem {

// Counts below 256, for some scan rows of each of several pixels. Each row takes the shortest of
// three forms: bytes; four bits a count and a list of the larger ones; or a list of those that are
// not zero. So a usual dose takes half a byte a value, and sparse events three bytes each.
class PackedBlock {
 public:
  using Value = std::uint8_t;

  // Each pixel's rows start `stride` after the last one's. `scratch` has `most_bytes`.
  PackedBlock(const Value* values, Index stride, Index pixels, Shape rows, Value* scratch);
  static Index most_bytes(Index pixels, Shape rows) {
    return pixels * rows.rows * (rows.columns + 1);
  }

  // `scratch` has room for a row and one more value.
  const Value* row(Index pixel, Index row, Value* scratch) const;
  [[nodiscard]] std::span<const std::byte> stored(Index pixel, Index row) const;
  [[nodiscard]] Index bytes_of(Index pixel) const;

 private:
  Shape shape_;
  std::vector<Index> starts_;  // of each pixel's each row
  std::shared_ptr<Value[]> bytes_;
};

}  // namespace assay::stem
