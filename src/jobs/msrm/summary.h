#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "assay/msrm/bayesian.h"
#include "report/page.h"

namespace assay::jobs {

// What a fit's job says about a model: as JSON, and as a page.
struct MsrmSummary {
  nlohmann::ordered_json json;
  report::Page page;
  std::vector<std::string> warnings = {};
};

MsrmSummary summarize(const msrm::Model& model);
MsrmSummary summarize(const msrm::bayesian::Model& model, const msrm::bayesian::Problem& problem,
                      const Execution& execution);

}  // namespace assay::jobs
