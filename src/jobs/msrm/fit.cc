#include "assay/io/archive.h"
#include "assay/jobs/msrm.h"
#include "assay/msrm/archive.h"
#include "core/os/memory.h"
#include "io/outputs/outputs.h"
#include "jobs/msrm/budget.h"
#include "jobs/msrm/pages.h"
#include "jobs/msrm/summary.h"

namespace assay::jobs {
namespace {

namespace gp = msrm::bayesian;

using Fitted = std::pair<decltype(MsrmFitOutcome::model), MsrmSummary>;

Fitted fit_gp(MsrmManifest& manifest, const Budget& budget) {
  const gp::Settings settings = gp::parse_settings(manifest.settings);
  const auto scalings =
      manifest.standardize ? msrm::fit_standardizer(manifest.data) : std::vector<msrm::Scaling>();
  budget.require("saving the model, which holds the data,", 2 * bytes_of(manifest.data));
  if (manifest.standardize) manifest.data = standardize(manifest.data, scalings);
  const gp::Problem problem(settings, manifest.data, budget.rest());
  const bool posterior = manifest.model == MsrmManifest::Kind::posterior;
  const auto& sampler = settings.sampler;
  // They are held when they are drawn, and three times over when they are judged and saved.
  const double draws = posterior ? 8.0 * sampler.chains *
                                       static_cast<double>(sampler.draws * problem.layout().size())
                                 : 0;
  budget.require("holding the draws", 3 * draws + bytes_of(manifest.data));
  gp::Model model = gp::fit(problem, posterior ? gp::Inference::posterior : gp::Inference::map,
                            budget.rest(draws));
  model.standardizer = scalings;
  MsrmSummary summary = summarize(model, problem, budget.rest());
  return {std::move(model), std::move(summary)};
}

Fitted fit_r(MsrmManifest& manifest, const Budget& budget) {
  const double copy = bytes_of(manifest.data);
  budget.require("a copy of the data", copy);
  msrm::Model model =
      msrm::fit(msrm::parse_settings(manifest.settings), manifest.data, budget.rest(copy));
  MsrmSummary summary = summarize(model);
  return {std::move(model), std::move(summary)};
}

}  // namespace

MsrmFitOutcome run(const MsrmFitJob& job) {
  const Budget budget(job.execution);
  MsrmManifest manifest = read_msrm_manifest(job.manifest, budget.rest());
  const std::filesystem::path page = io::name_beside(job.output, ".html");
  const io::Outputs outputs{io::OutputKind::model, manifest.files, job.force};
  outputs.check_hdf5(job.output);
  outputs.check_beside(page, job.output);

  auto [model, summary] =
      (manifest.model == MsrmManifest::Kind::r ? fit_r : fit_gp)(manifest, budget);
  manifest.data.clear();
  os::return_freed_memory();
  if (job.execution.progress) job.execution.progress("save", 0);  // the last chance to cancel
  summary.warnings.insert(summary.warnings.begin(), manifest.warnings.begin(),
                          manifest.warnings.end());
  Archive archive = std::visit([](const auto& own) { return to_archive(own); }, model);
  msrm::add_column_names(archive, manifest.columns);
  outputs.check_beside(page, job.output);  // again, since a fit may take hours
  io::save_archive(job.output, std::move(archive), job.force);
  outputs.save_page(page, report::to_html(with_warnings(summary.page, summary.warnings)));
  summary.json.update(
      {{"warnings", summary.warnings}, {"files", {job.output.string(), page.string()}}});
  return {std::move(model), page, summary.warnings, indented(summary.json),
          report::to_terminal(summary.page)};
}

}  // namespace assay::jobs
