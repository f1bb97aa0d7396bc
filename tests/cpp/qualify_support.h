#pragma once

#include <functional>
#include <vector>

#include "assay/qualify/compare.h"

namespace assay::testing {

// A clock that moves only when a side spends time.
struct VirtualTime {
  double now = 0;

  [[nodiscard]] qualify::Options options() {
    return {.clock = [this] { return now; }};
  }

  // A side that takes seconds(size), and reports `values` as the output "y".
  qualify::Side side(const std::function<double(Index)>& seconds,
                     const std::vector<float>& values = {1, 2, 3}) {
    return {"side", [this, seconds, values](qualify::Run& run) {
              now += seconds(run.size());
              run.output("y", values);
            }};
  }

  qualify::Side side(double seconds, const std::vector<float>& values = {1, 2, 3}) {
    return side([seconds](Index) { return seconds; }, values);
  }
};

}  // namespace assay::testing
