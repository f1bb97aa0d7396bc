#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "assay/core/execution.h"
#include "assay/msrm/data.h"

namespace assay::cli {

struct Manifest {
  std::string model = "map";    // or "r" or "posterior"
  std::string settings = "{}";  // JSON, for the engine
  bool standardize = true;      // R-MSRM always does
  msrm::Data data = {};
  std::vector<std::filesystem::path> files = {};  // all that were read, the manifest first
};

Manifest read_manifest(const std::filesystem::path& path, const Execution& execution);

}  // namespace assay::cli
