#include "jobs/msrm/pages.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace assay::jobs {

report::LinePlot plot_columns(const std::vector<double>& times, const msrm::Matrix& values,
                              std::string_view prefix, std::string caption) {
  constexpr Index kMostLines = 6;
  report::LinePlot plot{"Time (s)", "Value", std::move(caption)};
  for (Index column = 0; column < std::min(kMostLines, values.shape.columns); ++column) {
    plot.lines.push_back({fmt::format("{} {}", prefix, column), times, {}});
    for (Index row = 0; row < values.shape.rows; ++row)
      plot.lines.back().y.push_back(values(row, column));
  }
  return plot;
}

report::Page with_warnings(report::Page page, const std::vector<std::string>& warnings) {
  for (auto place = 1; const std::string& warning : warnings)
    page.blocks.insert(page.blocks.begin() + place++, report::Paragraph{"Warning: " + warning});
  return page;
}

std::string indented(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace assay::jobs
