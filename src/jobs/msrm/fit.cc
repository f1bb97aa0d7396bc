#include "assay/io/archive.h"
#include "assay/jobs/msrm.h"
#include "assay/msrm/archive.h"
#include "io/outputs/outputs.h"
#include "jobs/msrm/pages.h"
#include "jobs/msrm/summary.h"

namespace assay::jobs {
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

using Fitted = std::pair<decltype(MsrmFitOutcome::model), MsrmSummary>;

Fitted fit_gp(const MsrmManifest& manifest, const Execution& execution) {
  const gp::Settings settings = with_defaults(gp::parse_settings(manifest.settings));
  const auto scalings =
      manifest.standardize ? msrm::fit_standardizer(manifest.data) : std::vector<msrm::Scaling>();
  const gp::Problem problem(
      settings, manifest.standardize ? standardize(manifest.data, scalings) : manifest.data,
      execution);
  const bool posterior = manifest.model == MsrmManifest::Kind::posterior;
  gp::Model model =
      gp::fit(problem, posterior ? gp::Inference::posterior : gp::Inference::map, execution);
  model.standardizer = scalings;
  MsrmSummary summary = summarize(model, problem, execution);
  return {std::move(model), std::move(summary)};
}

Fitted fit_r(const MsrmManifest& manifest, const Execution& execution) {
  msrm::Model model = msrm::fit(msrm::parse_settings(manifest.settings), manifest.data, execution);
  MsrmSummary summary = summarize(model);
  return {std::move(model), std::move(summary)};
}

}  // namespace

MsrmFitOutcome run(const MsrmFitJob& job) {
  const MsrmManifest manifest = read_msrm_manifest(job.manifest, job.execution);
  const std::filesystem::path page = io::name_beside(job.output, ".html");
  const io::Outputs outputs{io::OutputKind::model, manifest.files, job.force};
  outputs.check_hdf5(job.output);
  outputs.check_beside(page, job.output);

  auto [model, summary] =
      (manifest.model == MsrmManifest::Kind::r ? fit_r : fit_gp)(manifest, job.execution);
  if (job.execution.progress) job.execution.progress("save", 0);  // the last chance to cancel
  summary.warnings.insert(summary.warnings.begin(), manifest.warnings.begin(),
                          manifest.warnings.end());
  Archive archive = std::visit([](const auto& own) { return to_archive(own); }, model);
  msrm::add_column_names(archive, manifest.columns);
  outputs.check_beside(page, job.output);  // again, since a fit may take hours
  io::save_archive(job.output, archive, job.force);
  outputs.save_page(page, report::to_html(with_warnings(summary.page, summary.warnings)));
  summary.json.update(
      {{"warnings", summary.warnings}, {"files", {job.output.string(), page.string()}}});
  return {std::move(model), page, summary.warnings, indented(summary.json),
          report::to_terminal(summary.page)};
}

}  // namespace assay::jobs
