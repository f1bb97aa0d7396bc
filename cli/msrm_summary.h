#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "assay/msrm/bayesian.h"
#include "report/page.h"

namespace assay::cli {

// What `assay msrm fit` says about a model: as JSON, and as a page.
struct Summary {
  nlohmann::ordered_json json;
  report::Page page;
  std::vector<std::string> warnings = {};
};

Summary summarize(const msrm::Model& model);
Summary summarize(const msrm::bayesian::Model& model, const msrm::bayesian::Problem& problem,
                  const Execution& execution);

// A line for each of the first few columns, named `prefix` and its number.
report::LinePlot plot_columns(const std::vector<double>& times, const msrm::Matrix& values,
                              std::string_view prefix, std::string caption);

std::vector<double> evenly(msrm::Interval range, Index count);

}  // namespace assay::cli
