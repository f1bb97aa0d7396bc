// A record as a page, for the terminal, Markdown and HTML.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "assay/qualify/record.h"
#include "qualify/statistics.h"
#include "report/page.h"
#include "report/text.h"

namespace assay::qualify {
namespace {

using report::Page;
using report::Table;

constexpr std::size_t kMostChecksShown = 50;  // for each size; the JSON has them all

std::string setting(const Record& record, const std::string& key) {
  const auto found = record.manifest.plan.find(key);
  return found == record.manifest.plan.end() ? "" : found->second;
}

std::string size_text(const Case& result) {
  return result.size ? std::to_string(*result.size) : "-";
}

std::string ratio_text(double ratio) {
  return ratio < 0.1 ? fmt::format("{:.3g}", ratio) : fmt::format("{:.3f}", ratio);
}

std::string interval_text(const Estimate& estimate) {
  return ratio_text(estimate.interval[0]) + " to " + ratio_text(estimate.interval[1]);
}

std::vector<std::string> with_estimate(std::vector<std::string> cells,
                                       const std::optional<Estimate>& estimate) {
  if (!estimate) {
    cells.resize(cells.size() + 4, "-");
  } else {
    cells.insert(cells.end(),
                 {report::duration(estimate->baseline_s), report::duration(estimate->candidate_s),
                  ratio_text(estimate->ratio), interval_text(*estimate)});
  }
  return cells;
}

bool was_timed(const Record& record) {
  return std::ranges::any_of(record.cases, [](const Case& result) { return !!result.estimate; });
}

std::string conclusion(const Record& record) {
  const Case& deciding = record.deciding_case();
  std::string text = fmt::format("Verdict: {}.", name_of(record.verdict()));
  if (deciding.estimate && deciding.cause == Cause::none) {
    text += fmt::format(" {} candidate takes {} times the baseline's time ({}).",
                        deciding.size ? fmt::format("At size {} the", *deciding.size) : "The",
                        ratio_text(deciding.estimate->ratio), interval_text(*deciding.estimate));
  }
  if (record.verdict() == Verdict::inconclusive && deciding.reason.empty() && !record.interrupted)
    text += " More pairs or a quieter machine may settle it.";
  return record.interrupted ? text + " It was interrupted." : text;
}

report::Facts sides(const Record& record) {
  report::Facts facts;
  for (const auto& [label, key] : {std::pair{"Baseline", "baseline"},
                                   {"Baseline is", "baseline_flags"},
                                   {"Candidate", "candidate"},
                                   {"Candidate is", "candidate_flags"}}) {
    if (!setting(record, key).empty()) facts.items.emplace_back(label, setting(record, key));
  }
  const bool gated =
      setting(record, "needs_output") == "true" ||
      std::ranges::any_of(record.cases, [](const Case& result) { return !result.checks.empty(); });
  facts.items.emplace_back("Gate", gated ? setting(record, "gate") : "nothing was gated");
  return facts;
}

void add_sizes(const Record& record, Page& page) {
  Table table{{"Size", "Verdict", "Baseline", "Candidate", "Ratio", "95% interval", "Noise band"}};
  for (const Case& result : record.cases) {
    table.rows.push_back(
        with_estimate({size_text(result), std::string(name_of(result.verdict))}, result.estimate));
    table.rows.back().push_back(
        result.calibration ? fmt::format("±{:.1f}%", 100 * result.min_effect) : "-");
  }
  page.blocks.emplace_back(std::move(table));
  for (const Case& result : record.cases) {
    if (result.reason.empty()) continue;
    page.blocks.emplace_back(report::Paragraph{
        result.size ? fmt::format("Size {}: {}", *result.size, result.reason) : result.reason});
  }
}

void add_stages(const Record& record, Page& page) {
  Table table{{"Size", "Stage", "Baseline", "Candidate", "Ratio", "95% interval"}};
  for (const Case& result : record.cases) {
    if (result.stages.size() < 2) continue;
    for (const auto& [stage, estimate] : result.stages)
      table.rows.push_back(with_estimate({size_text(result), stage}, estimate));
  }
  if (table.rows.empty()) return;
  page.blocks.emplace_back(
      report::Heading{fmt::format("Stages, of which '{}' decides", setting(record, "stage"))});
  page.blocks.emplace_back(std::move(table));
}

void add_checks(const Record& record, Page& page) {
  Table table{{"Size", "Output", "Gate", "Share of it used", "Result"}};
  for (const Case& result : record.cases) {
    std::vector<Check> checks = result.checks;
    std::ranges::stable_sort(checks, std::ranges::greater(), &Check::used);
    checks.resize(std::min(checks.size(), kMostChecksShown));
    for (const Check& check : checks) {
      table.rows.push_back({size_text(result), check.output, check.gate,
                            std::isinf(check.used) ? "-" : fmt::format("{:.2g}", check.used),
                            check.passed ? "passed" : check.detail});
    }
  }
  if (table.rows.empty()) return;
  page.blocks.emplace_back(report::Heading{"Gates"});
  page.blocks.emplace_back(std::move(table));
}

report::RatioPlot plot(const Record& record) {
  report::RatioPlot figure{
      "Size", "Candidate's time over baseline's",
      "Bars are 95% intervals of the median, and small dots are single pairs. The dark band is the "
      "baseline against itself. An interval must clear the light band to count as a change."};
  for (const Case& result : record.cases) {
    const bool bad = result.verdict == Verdict::slower || result.verdict == Verdict::disqualified;
    report::RatioPlot::Column column{size_text(result), std::string(name_of(result.verdict))};
    if (bad) column.tone = report::Tone::bad;
    if (result.verdict == Verdict::faster) column.tone = report::Tone::good;
    if (result.estimate && result.calibration) {
      column.value = result.estimate->ratio;
      column.interval = result.estimate->interval;
      column.samples = ratios(result.pairs, setting(record, "stage"));
      column.bands = {{1 - result.min_effect, 1 + result.min_effect}, result.calibration->interval};
    }
    figure.columns.push_back(std::move(column));
  }
  return figure;
}

report::Facts provenance(const Record& record) {
  report::Facts facts{{{"started", record.started}, {"assay", record.assay_version}}};
  for (const char* key : {"pairs", "min_effect", "timeout_s", "seed"})
    facts.items.emplace_back(key, setting(record, key));
  facts.items.insert(facts.items.end(), record.manifest.machine.begin(),
                     record.manifest.machine.end());
  facts.items.emplace_back("files hashed", std::to_string(record.manifest.files.size()));
  facts.items.emplace_back("manifest", record.manifest.digest);
  return facts;
}

Page full_page(const Record& record) {
  Page page{record.name, {report::Paragraph{conclusion(record)}, sides(record)}};
  for (const std::string& warning : record.warnings)
    page.blocks.emplace_back(report::Paragraph{"Warning: " + warning});
  if (was_timed(record)) page.blocks.emplace_back(plot(record));
  add_sizes(record, page);
  add_stages(record, page);
  add_checks(record, page);
  page.blocks.emplace_back(report::Heading{"Plan and machine"});
  page.blocks.emplace_back(provenance(record));
  return page;
}

}  // namespace

std::string Record::table() const {
  Page page{name, {sides(*this)}};
  add_sizes(*this, page);
  add_stages(*this, page);
  page.blocks.emplace_back(report::Paragraph{conclusion(*this)});
  return report::to_terminal(page);
}

std::string Record::markdown() const { return report::to_markdown(full_page(*this)); }
std::string Record::html() const { return report::to_html(full_page(*this)); }

}  // namespace assay::qualify
