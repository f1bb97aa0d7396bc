#include "jobs/msrm/prediction_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <locale>
#include <set>
#include <sstream>

#include "core/atomic_file.h"
#include "core/reject.h"
#include "jobs/msrm/pages.h"

namespace assay::jobs {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostPlots = 12;
constexpr std::size_t kLongestName = 116;  // two leave room in 255 bytes for a receipt's name
constexpr const char* kReportName = "report.html";

std::string_view column_kind(const MsrmPrediction& one) {
  return one.modality.empty() ? "factor" : "feature";
}

// The start of a name, in whole characters of any script, with no punctuation but the hyphen.
std::string safe_in_file_name(std::string name) {
  const auto byte = [](char c) { return static_cast<unsigned char>(c); };
  std::size_t end = std::min(name.size(), kLongestName);
  while (end > 0 && (byte(name[end]) & 0xC0) == 0x80) --end;  // a continuation in UTF-8
  name.resize(end);
  const auto unsafe = [&](char c) {
    return byte(c) < 0x80 && !std::isalnum(c, std::locale::classic()) && c != '-';
  };
  std::ranges::replace_if(name, unsafe, '_');
  return name;
}

// "a b" and "a_b" share a file's name, and neither may replace the other's prediction.
std::string subject_of(const MsrmPrediction& one) {
  return Json::array({one.participant, one.run, one.modality}).dump();
}

std::string file_name(const MsrmPrediction& one, std::set<std::string>& taken) {
  const std::string stem =
      safe_in_file_name(one.participant.empty() ? one.run : one.participant + "_" + one.run) + "_" +
      safe_in_file_name(one.modality.empty() ? "latent" : one.modality);
  std::string name = stem + ".csv";
  for (int copy = 2; !taken.insert(name).second; ++copy)
    name = fmt::format("{}_{}.csv", stem, copy);
  return name;
}

// Quoted where it must be, and never a formula to a spreadsheet.
std::string as_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

// The features' own names, unless they would not tell the columns apart.
std::vector<std::string> csv_header(const MsrmPrediction& one,
                                    const std::vector<std::string>& names) {
  const bool named = std::ssize(names) == one.mean.shape.columns;
  std::vector<std::string> header{"time"};
  for (Index c = 0; c < one.mean.shape.columns; ++c)
    header.push_back(named ? as_cell(names[c]) : fmt::format("{}_{}", column_kind(one), c));
  for (Index c = 0; c < one.sd.shape.columns; ++c)
    header.push_back(as_cell("sd_" + (named ? names[c] : std::to_string(c))));
  const std::set<std::string> distinct(header.begin(), header.end());
  return distinct.size() == header.size() && !distinct.contains("") ? header : csv_header(one, {});
}

void write_csv(const MsrmPrediction& one) {
  constexpr std::size_t kBlockBytes = 1 << 20;
  AtomicFile file(one.file);
  std::string text = fmt::format("{}", fmt::join(csv_header(one, one.names), ","));
  for (Index row = 0; row < std::ssize(one.times); ++row) {
    text += fmt::format("\n{}", one.times[row]);
    for (const msrm::Matrix* matrix : {&one.mean, &one.sd}) {
      for (Index c = 0; c < matrix->shape.columns; ++c)
        text += std::isnan((*matrix)(row, c)) ? "," : fmt::format(",{}", (*matrix)(row, c));
    }
    if (text.size() < kBlockBytes) continue;
    file.write(std::as_bytes(std::span(text)));
    text.clear();
  }
  file.write(std::as_bytes(std::span(text += '\n')));
  file.commit();
  io::write_receipt(one.file, io::OutputKind::prediction, subject_of(one));
}

report::Page predictions_page(const std::vector<MsrmPrediction>& all) {
  report::Table table{{"File", "Participant", "Run", "Modality", "Correlation", "R²"}};
  for (const MsrmPrediction& one : all) {
    table.rows.push_back({one.file.filename().string(), one.participant, one.run, one.modality,
                          one.scores ? fmt::format("{:.3f}", one.scores->correlation) : "",
                          one.scores ? fmt::format("{:.3f}", one.scores->r2) : ""});
  }
  report::Page page{"Predictions", {std::move(table)}};
  for (const MsrmPrediction& one : std::span(all).first(std::min(kMostPlots, all.size()))) {
    report::LinePlot plot =
        plot_columns(one.times, one.mean, column_kind(one), one.file.filename().string());
    for (std::size_t c = 0; c < std::min(plot.lines.size(), one.names.size()); ++c)
      plot.lines[c].name = one.names[c];
    page.blocks.emplace_back(std::move(plot));
  }
  return page;
}

Json predictions_json(const std::vector<MsrmPrediction>& all) {
  Json results = Json::array();
  for (const MsrmPrediction& one : all) {
    Json entry{{"participant", one.participant},
               {"run", one.run},
               {"modality", one.modality},
               {"file", one.file.string()}};
    if (const auto& own = one.scores)
      entry.update({{"correlation", own->correlation}, {"r2", own->r2}, {"mse", own->mse}});
    results.push_back(entry);
  }
  return results;
}

}  // namespace

void plan_prediction_files(std::span<MsrmPrediction> predictions,
                           const std::filesystem::path& folder, const io::Outputs& outputs) {
  io::require_folder_name(folder);
  std::set<std::string> taken;
  for (MsrmPrediction& one : predictions) one.file = folder / file_name(one, taken);
  if (std::error_code absent; !std::filesystem::is_directory(folder, absent)) return;
  for (const MsrmPrediction& one : predictions) outputs.check(one.file, subject_of(one));
  outputs.check(folder / kReportName);
}

MsrmPredictOutcome save_predictions(std::vector<MsrmPrediction> predictions,
                                    const std::filesystem::path& folder, const io::Outputs& outputs,
                                    const std::vector<std::string>& warnings) {
  plan_prediction_files(predictions, folder, outputs);
  const std::filesystem::path page_file = folder / kReportName;
  const report::Page page = predictions_page(predictions);
  const Json json{{"results", predictions_json(predictions)},
                  {"report", page_file.string()},
                  {"warnings", warnings}};

  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) reject("Cannot make the folder {}: {}.", folder.string(), error.message());
  for (const MsrmPrediction& one : predictions) write_csv(one);
  outputs.save_page(page_file, report::to_html(with_warnings(page, warnings)));
  return {std::move(predictions), page_file, indented(json), report::to_terminal(page), warnings};
}

}  // namespace assay::jobs
