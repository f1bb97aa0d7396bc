#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "cases/suite.h"
#include "report/page.h"
#include "report/text.h"

namespace assay::cases {
namespace {

using qualify::Case;
using qualify::Verdict;

std::string_view outcome(const Suite& suite) {
  return name_of(suite.failed()   ? Verdict::disqualified
                 : suite.finished ? Verdict::passed
                                  : Verdict::inconclusive);
}

std::string title_of(const qualify::Record& record) {
  return record.name + " on " + record.manifest.plan.at("candidate");
}

std::string speed_up(double ratio) {
  const double factor = 1 / ratio;
  return fmt::format("{:.{}f}", factor, factor < 10 ? 2 : factor < 100 ? 1 : 0);
}

report::Table parity_table(const Suite& suite) {
  report::Table table{
      {"Kernel", "Backend", "Verdict", "Checks", "Nearest to its gate", "Share used"}};
  for (const Entry& entry : suite.entries) {
    std::vector<qualify::Check> checks;
    for (const Case& result : entry.record.cases)
      checks.insert(checks.end(), result.checks.begin(), result.checks.end());
    const auto worst = std::ranges::max_element(checks, {}, &qualify::Check::used);
    table.rows.push_back({entry.record.name, entry.record.manifest.plan.at("candidate"),
                          std::string(name_of(entry.record.verdict())),
                          std::to_string(checks.size()),
                          checks.empty() ? "-" : worst->output + ", " + worst->gate,
                          checks.empty() ? "-" : fmt::format("{:.2f}", worst->used)});
  }
  return table;
}

report::Table benchmark_table(const Suite& suite) {
  report::Table table{{"Work", "Size", "Baseline", "Tuned", "Speed-up (95% interval)", "Verdict",
                       "Share of limit"}};
  for (const Entry& entry : suite.entries) {
    for (std::size_t i = 0; i < entry.record.cases.size(); ++i) {
      const Case& result = entry.record.cases[i];
      auto& row = table.rows.emplace_back(table.header.size(), "-");
      row[0] = entry.record.name;
      if (result.size) row[1] = std::to_string(*result.size);
      if (const auto& estimate = result.estimate) {
        row[2] = report::duration(estimate->baseline_s);
        row[3] = report::duration(estimate->candidate_s);
        row[4] = fmt::format("{}x ({} to {})", speed_up(estimate->ratio),
                             speed_up(estimate->interval[1]), speed_up(estimate->interval[0]));
      }
      row[5] = name_of(result.verdict);
      if (i < entry.utilisations.size() && entry.utilisations[i]) {
        row[6] = fmt::format("{:.0f}% of {}", 100 * entry.utilisations[i]->fraction,
                             entry.utilisations[i]->limit);
      }
    }
  }
  return table;
}

}  // namespace

bool Suite::failed() const {
  return std::ranges::any_of(
      entries, [](const Entry& entry) { return entry.record.verdict() == Verdict::disqualified; });
}

std::string Suite::table(bool markdown) const {
  report::Page page{limits ? "Benchmarks" : "Tuned kernels against their references"};
  if (!entries.empty()) {
    const auto& machine = entries.front().record.manifest.machine;
    page.blocks.emplace_back(report::Paragraph{fmt::format(
        "{}, {} cores, {}.", machine.at("processor"), machine.at("cores"), machine.at("simd"))});
  }
  if (limits) {
    page.blocks.emplace_back(report::Paragraph{fmt::format(
        "Limits on {} threads: copy {:.1f} GB/s, read plus written; FMA {:.0f} GFLOP/s in float32 "
        "and {:.0f} in float64.",
        limits->threads, limits->copy_bytes_per_s / 1e9, limits->float32_flops / 1e9,
        limits->float64_flops / 1e9)});
  }
  page.blocks.emplace_back(limits ? benchmark_table(*this) : parity_table(*this));
  for (const Entry& entry : entries) {
    for (const Case& result : entry.record.cases) {
      if (result.reason.empty() || entry.lacked_gpu) continue;
      page.blocks.emplace_back(report::Paragraph{fmt::format(
          "{}, size {}: {}", title_of(entry.record), result.size.value_or(0), result.reason)});
    }
  }
  if (std::ranges::any_of(entries, &Entry::lacked_gpu))
    page.blocks.emplace_back(report::Paragraph{"The cases that were not run need a GPU."});
  page.blocks.emplace_back(report::Paragraph{fmt::format("Gates: {}.", outcome(*this))});
  return markdown ? report::to_markdown(page) : report::to_terminal(page);
}

std::string Suite::json() const {
  using Json = nlohmann::ordered_json;
  Json json{{"verdict", outcome(*this)}, {"interrupted", !finished}};
  if (limits) {
    json["limits"] = {{"copy_bytes_per_s", limits->copy_bytes_per_s},
                      {"float32_flops", limits->float32_flops},
                      {"float64_flops", limits->float64_flops},
                      {"threads", limits->threads}};
  }
  // Programs take every record that has not passed for a fault, so those without a GPU stand apart.
  json["records"] = Json::array();
  json["not_run"] = Json::array();
  for (const Entry& entry : entries) {
    Json record = Json::parse(entry.record.json());
    for (std::size_t i = 0; i < entry.utilisations.size(); ++i) {
      if (!entry.utilisations[i]) continue;
      record["cases"][i]["limit"] = entry.utilisations[i]->limit;
      record["cases"][i]["fraction_of_limit"] = entry.utilisations[i]->fraction;
    }
    json[entry.lacked_gpu ? "not_run" : "records"].push_back(std::move(record));
  }
  return json.dump(1);
}

void Suite::save(const std::filesystem::path& folder) const {
  for (const Entry& entry : entries) {
    if (entry.lacked_gpu) continue;
    std::string stem = title_of(entry.record);
    for (char& letter : stem)
      letter = std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '-';
    entry.record.save(folder, stem);
  }
}

}  // namespace assay::cases
