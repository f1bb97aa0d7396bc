#pragma once

#include <optional>

#include "ssb/fit/prepared_scan.h"

namespace assay::ssb {

// The true product of scan step and semiangle, over the calibration's.
struct Product {
  double ratio;
  double relative_error;
};

// With no start, if the data show it clearly.
std::optional<Product> find_product(const PreparedScan& prepared);

}  // namespace assay::ssb
