#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "arguments.h"
#include "assay/io/archive.h"
#include "assay/io/save.h"
#include "assay/msrm/archive.h"
#include "assay/msrm/scores.h"
#include "commands.h"
#include "core/reject.h"
#include "msrm_manifest.h"
#include "msrm_summary.h"
#include "terminal.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
namespace gp = msrm::bayesian;
using Json = nlohmann::ordered_json;

constexpr std::size_t kMostPlots = 12;
constexpr std::size_t kLongestName = 120;

// Without a modality it is a path, and without a participant too it is everybody's.
struct Prediction {
  std::string participant;
  std::string run;
  std::string modality;
  std::vector<double> times = {};
  msrm::Matrix mean = {};
  msrm::Matrix sd = {};  // R-MSRM has none
  std::optional<msrm::Stream> truth = {};
};

using Target = std::pair<std::string, std::string>;

std::set<Target> read_targets(const Arguments& arguments) {
  std::set<Target> targets;
  for (const std::string& text : arguments.all("--target")) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos) reject("--target takes PARTICIPANT:MODALITY, not '{}'.", text);
    targets.emplace(text.substr(0, colon), text.substr(colon + 1));
  }
  return targets;
}

// One for each run of the donors: at the target's own times if it has any, and else at `step`.
std::vector<Prediction> plan(const Target& target, const msrm::Data& data, const msrm::Data& donors,
                             double step) {
  std::vector<Prediction> all;
  for (const auto& [run, domain] : msrm::run_domains(donors)) {
    Prediction& one = all.emplace_back(Prediction{target.first, run, target.second});
    for (const msrm::Stream& stream : data) {
      if (Target(stream.participant, stream.modality) == target && stream.run == run)
        one.truth = stream;
    }
    if (one.truth) {
      one.times.assign(one.truth->times.begin(), one.truth->times.end());
      continue;
    }
    const double count = std::floor((domain[1] - domain[0]) / step + 1e-9);
    require_range("number of steps in a run", count, 0, 1e7);
    for (Index i = 0; i <= static_cast<Index>(count); ++i)
      one.times.push_back(domain[0] + step * static_cast<double>(i));
  }
  return all;
}

void fill(const msrm::Model& model, const msrm::Data& donors, std::vector<Prediction>& all,
          const Execution& execution) {
  const std::vector<msrm::RunPaths> runs = condition(model, donors, execution);
  for (Prediction& one : all) {
    const auto run = std::ranges::find(runs, one.run, &msrm::RunPaths::run);
    if (run == runs.end()) reject("The run '{}' has only modalities of weight zero.", one.run);
    one.mean =
        (one.modality.empty()
             ? latent(model, *run,
                      one.participant.empty() ? model.participants[0] : one.participant, one.times)
             : predict(model, *run, one.participant, one.modality, one.times))
            .values;
  }
}

void fill(const gp::Model& model, const msrm::Data& donors, std::vector<Prediction>& all,
          const Execution& execution) {
  const gp::Problem problem = model.problem(execution).with_data(
      model.standardizer.empty() ? donors : standardize(donors, model.standardizer), execution);
  const msrm::Matrix draws = model.draws(std::max<Index>(200, std::ssize(model.chains)));
  for (Prediction& one : all) {
    const gp::Moments moments = one.modality.empty()
                                    ? problem.latent(draws, one.run, one.times, execution)
                                    : problem.predict(draws, one.run, one.participant, one.modality,
                                                      one.times, true, execution);
    one.mean = moments.mean();
    one.sd = moments.standard_deviation();
    for (const msrm::Scaling& scaling : model.standardizer) {
      if (scaling.participant == one.participant && scaling.modality == one.modality)
        msrm::unstandardize(scaling, one.mean.values, one.sd.values, msrm::Dispersion::sd);
    }
  }
}

// Of any name, only what is safe in a file's.
std::string file_name(const Prediction& one, std::set<std::string>& taken) {
  std::string stem = one.participant.empty() ? one.run : one.participant + "_" + one.run;
  stem = stem.substr(0, kLongestName) + "_" +
         (one.modality.empty() ? "latent" : one.modality.substr(0, kLongestName));
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  std::string name = stem + ".csv";
  for (int copy = 2; !taken.insert(name).second; ++copy)
    name = fmt::format("{}_{}.csv", stem, copy);
  return name;
}

std::string to_csv(const Prediction& one) {
  std::string text = "time";
  const std::string_view kind = one.modality.empty() ? "factor" : "feature";
  for (Index c = 0; c < one.mean.shape.columns; ++c) text += fmt::format(",{}_{}", kind, c);
  for (Index c = 0; c < one.sd.shape.columns; ++c) text += fmt::format(",sd_{}", c);
  for (Index row = 0; row < std::ssize(one.times); ++row) {
    text += fmt::format("\n{}", one.times[row]);
    for (const msrm::Matrix* matrix : {&one.mean, &one.sd}) {
      for (Index c = 0; c < matrix->shape.columns; ++c)
        text += std::isnan((*matrix)(row, c)) ? "," : fmt::format(",{}", (*matrix)(row, c));
    }
  }
  return text + "\n";
}

msrm::Scores score(msrm::Stream truth, const msrm::Matrix& mean) {
  if (truth.features != mean.shape.columns) {
    reject(
        "The stream of participant '{}', run '{}', modality '{}' has {} features, but {} were "
        "fitted.",
        truth.participant, truth.run, truth.modality, truth.features, mean.shape.columns);
  }
  msrm::Flags mask;
  for (Index i = 0; i < mean.shape.size(); ++i)
    mask.push_back(truth.observed(i / truth.features, i % truth.features) &&
                   !std::isnan(mean.values[i]));
  truth.mask = mask;
  return msrm::score_prediction(truth, mean.values);
}

void save(const std::vector<Prediction>& all, const std::vector<fs::path>& inputs,
          const Arguments& arguments) {
  const fs::path folder = arguments.text("--output");
  report::Page page{
      "Predictions",
      {report::Table{{"File", "Participant", "Run", "Modality", "Correlation", "R²"}}}};
  Json results = Json::array();
  std::set<std::string> taken;
  std::vector<fs::path> paths;
  for (const Prediction& one : all) {
    const std::string name = file_name(one, taken);
    paths.push_back(folder / name);
    Json entry{{"participant", one.participant},
               {"run", one.run},
               {"modality", one.modality},
               {"file", paths.back().string()}};
    std::vector<std::string> row{name, one.participant, one.run, one.modality, "", ""};
    if (one.truth) {
      const msrm::Scores scores = score(*one.truth, one.mean);
      entry.update({{"correlation", scores.correlation}, {"r2", scores.r2}, {"mse", scores.mse}});
      row[4] = fmt::format("{:.3f}", scores.correlation);
      row[5] = fmt::format("{:.3f}", scores.r2);
    }
    results.push_back(entry);
    std::get<report::Table>(page.blocks[0]).rows.push_back(row);
    if (paths.size() <= kMostPlots)
      page.blocks.emplace_back(
          plot_columns(one.times, one.mean, one.modality.empty() ? "factor" : "feature", name));
  }
  paths.push_back(folder / "report.html");
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) reject("Cannot make the folder {}: {}.", folder.string(), error.message());
  for (const fs::path& path : paths) io::check_output(path, inputs);
  for (std::size_t i = 0; i < all.size(); ++i) io::save_text(paths[i], to_csv(all[i]));
  io::save_text(paths.back(), report::to_html(page));
  const Json json{{"results", results}, {"report", paths.back().string()}};
  print_result(arguments.has("--json")
                   ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                   : report::to_terminal(page));
}

void run(const Arguments& arguments) {
  const Execution execution = arguments.execution();
  const std::set<Target> targets = read_targets(arguments);
  const std::string source = arguments.text("--source", "both");
  if (source != "within" && source != "across" && source != "both")
    reject("--source takes within, across or both, not '{}'.", source);
  const auto model = msrm::from_archive(io::load_archive(arguments.text("model")));
  const auto* regularized = std::get_if<msrm::Model>(&model);
  const double step = arguments.number("--step").value_or(
      regularized != nullptr ? regularized->settings.latent_dt : 1);
  require_range("step", step, 1e-12, 1e15, "s");
  Manifest manifest = read_manifest(arguments.text("manifest"), execution);
  msrm::validate(manifest.data);

  std::set<Target> wanted = targets;
  const bool apart = regularized != nullptr && regularized->groups().size() > 1;
  for (const msrm::Stream& stream : manifest.data) {
    if (targets.empty()) wanted.emplace(apart ? stream.participant : "", "");
  }
  std::vector<Prediction> all;
  for (const Target& target : wanted) {
    msrm::Data donors = manifest.data;
    std::erase_if(donors, [&](const msrm::Stream& stream) {
      return !targets.empty() &&
             (targets.contains({stream.participant, stream.modality}) ||
              source == (stream.participant == target.first ? "across" : "within"));
    });
    if (donors.empty())
      reject("No streams are left to predict '{}' of '{}' from.", target.second, target.first);
    std::vector<Prediction> own = plan(target, manifest.data, donors, step);
    std::visit([&](const auto& fitted) { fill(fitted, donors, own, execution); }, model);
    std::ranges::move(own, std::back_inserter(all));
  }
  stop_if_asked();
  manifest.files.emplace_back(arguments.text("model"));
  save(all, manifest.files, arguments);
}

}  // namespace

Command msrm_predict_command() {
  return {"predict",
          "Predict streams, or infer the shared path, in the runs that a manifest lists.",
          {{"model", "FILE", "From `assay msrm fit`, or saved from Python", true},
           {"manifest", "FILE", "Its streams are used, and its settings are not", true},
           {"-o,--output", "FOLDER", "For a CSV file of each result, and a report", true},
           {"--target", "PARTICIPANT:MODALITY", "Leave this out and predict it; may be repeated",
            false, true},
           {"--source", "within|across|both",
            "The target's own other modalities, the others', or both (default)"},
           {"--step", "SECONDS", "For what has no times of its own; default: latent_dt, or 1"},
           {"--threads", "N", "Default: one for each core"},
           {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
           {"--json", "", "Print one JSON object instead of the table"}},
          run};
}

}  // namespace assay::cli
