#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "assay/msrm/data.h"
#include "report/page.h"

// What the accounts of a fit and of predictions have in common.
namespace assay::jobs {

// A line for each of the first few columns, named `prefix` and its number.
report::LinePlot plot_columns(const std::vector<double>& times, const msrm::Matrix& values,
                              std::string_view prefix, std::string caption);

// Bytes that are not UTF-8, as a file's name may have, are replaced.
std::string indented(const nlohmann::ordered_json& json);

// They follow the block that opens the page.
report::Page with_warnings(report::Page page, const std::vector<std::string>& warnings);

}  // namespace assay::jobs
