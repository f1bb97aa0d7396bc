#include <fmt/core.h>

#include "arguments.h"
#include "assay/io/archive.h"
#include "assay/io/save.h"
#include "assay/msrm/archive.h"
#include "commands.h"
#include "core/reject.h"
#include "msrm_manifest.h"
#include "msrm_summary.h"
#include "terminal.h"

namespace assay::cli {
namespace {

namespace gp = msrm::bayesian;

// A manifest may leave out what the GP model has only one sensible choice for.
gp::Settings with_defaults(gp::Settings settings) {
  for (auto& [modality, response] : settings.responses) {
    msrm::validate(response);
    if (response.pooling == msrm::Pooling::partial) response.pooling = msrm::Pooling::shared;
    for (const Index i : response.free_parameters()) {
      const auto [low, high] = response.parameter_bounds()[i];
      settings.priors.filters[modality].try_emplace(
          std::string(msrm::parameter_names(response.kernel.family)[i]),
          gp::Prior{.family = gp::Prior::Family::uniform, .lower = low, .upper = high});
    }
  }
  return settings;
}

std::pair<Archive, Summary> fit_gp(const Manifest& manifest, const Execution& execution) {
  const gp::Settings settings = with_defaults(gp::parse_settings(manifest.settings));
  const bool posterior = manifest.model == "posterior";
  const auto scalings =
      manifest.standardize ? msrm::fit_standardizer(manifest.data) : std::vector<msrm::Scaling>();
  const gp::Problem problem(
      settings, manifest.standardize ? standardize(manifest.data, scalings) : manifest.data,
      execution);
  gp::Model model =
      gp::fit(problem, posterior ? gp::Inference::posterior : gp::Inference::map, execution);
  model.standardizer = scalings;
  return {to_archive(model), summarize(model, problem, execution)};
}

std::pair<Archive, Summary> fit_r(const Manifest& manifest, const Execution& execution) {
  const msrm::Model model =
      msrm::fit(msrm::parse_settings(manifest.settings), manifest.data, execution);
  return {to_archive(model), summarize(model)};
}

void run(const Arguments& arguments) {
  Execution execution = arguments.execution();
  execution.device = parse_device(arguments.text("--device", "auto"));
  const Manifest manifest = read_manifest(arguments.text("manifest"), execution);
  const std::filesystem::path path = arguments.text("--output");
  std::filesystem::path page = path;
  if (page.extension() == ".h5" || page.extension() == ".hdf5") page.replace_extension();
  page += ".html";
  io::check_archive_output(path, manifest.files);
  io::check_output(page, manifest.files);

  auto [archive, summary] = (manifest.model == "r" ? fit_r : fit_gp)(manifest, execution);
  stop_if_asked();
  io::save_archive(path, archive);
  const std::string text = report::to_terminal(summary.page);
  for (auto place = 1; const std::string& warning : summary.warnings) {
    print_warning(warning);
    summary.page.blocks.insert(summary.page.blocks.begin() + place++,
                               report::Paragraph{"Warning: " + warning});
  }
  io::save_text(page, report::to_html(summary.page));
  summary.json.update({{"warnings", summary.warnings}, {"files", {path.string(), page.string()}}});
  if (arguments.has("--json"))
    return print_result(summary.json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) +
                        "\n");
  print_result(text + "\n");
  print_row("Saved", fmt::format("{}, {}", path.string(), page.string()));
}

}  // namespace

Command msrm_fit_command() {
  return {"fit",
          "Fit the model that a manifest describes.",
          {{"manifest", "FILE", "JSON that lists the streams and the settings", true},
           {"-o,--output", "MODEL.h5", "The model; an HTML report goes beside it", true},
           {"--device", "auto|cpu|cuda", "auto is the CPU"},
           {"--threads", "N", "Default: one for each core"},
           {"--memory", "SIZE", "Refuse a job that needs more, such as 8G; default: what is free"},
           {"--json", "", "Print one JSON object instead of the table"}},
          run};
}

}  // namespace assay::cli
