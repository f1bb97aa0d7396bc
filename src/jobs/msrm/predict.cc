#include <algorithm>
#include <cmath>
#include <iterator>

#include "assay/io/archive.h"
#include "assay/jobs/msrm.h"
#include "assay/msrm/archive.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "jobs/msrm/budget.h"
#include "jobs/msrm/prediction_files.h"

namespace assay::jobs {
namespace {

namespace gp = msrm::bayesian;

const msrm::Stream* find_truth(const msrm::Data& data, const MsrmPrediction& one) {
  const auto found = std::ranges::find_if(data, [&](const msrm::Stream& stream) {
    return stream.participant == one.participant && stream.run == one.run &&
           stream.modality == one.modality;
  });
  return found == data.end() ? nullptr : &*found;
}

// One for each run of the donors: at the target's own times if it has any, and else at `step`.
std::vector<MsrmPrediction> plan(const msrm::Target& target, const msrm::Data& data,
                                 const msrm::Data& donors, double step) {
  std::vector<MsrmPrediction> all;
  for (const auto& [run, domain] : msrm::run_domains(donors)) {
    MsrmPrediction& one =
        all.emplace_back(MsrmPrediction{target.participant, run, target.modality});
    if (const msrm::Stream* truth = find_truth(data, one)) {
      one.times.assign(truth->times.begin(), truth->times.end());
      continue;
    }
    const double count = std::floor((domain[1] - domain[0]) / step + 1e-9);
    require_range("number of steps in a run", count, 0, 1e7);
    for (Index i = 0; i <= static_cast<Index>(count); ++i)
      one.times.push_back(domain[0] + step * static_cast<double>(i));
  }
  return all;
}

Index width_of(const msrm::Model& model, const MsrmPrediction& one) {
  for (const msrm::Mapping& own : model.mappings) {
    if (own.scaling.participant == one.participant && own.scaling.modality == one.modality)
      return own.loadings.shape.rows;
  }
  return model.settings.features;
}

// Joins the mixture of some more draws, which then have this `share` of the whole.
void join_mixture(MsrmPrediction& one, const gp::Moments& more, double share) {
  const msrm::Matrix mean = more.mean();
  const msrm::Matrix sd = more.standard_deviation();
  for (Index i = 0; i < mean.shape.size(); ++i) {
    const double shift = mean.values[i] - one.mean.values[i];
    one.mean.values[i] += share * shift;
    one.sd.values[i] = std::sqrt((1 - share) * (square(one.sd.values[i]) + share * square(shift)) +
                                 share * square(sd.values[i]));
  }
}

// Every draw has moments of its own, so only some are held at a time.
void mix_draws(const gp::Problem& problem, const msrm::Matrix& draws, MsrmPrediction& one,
               const Budget& budget) {
  constexpr Index kValuesHeld = Index{1} << 22;
  const gp::Layout& layout = problem.layout();
  const Index width = one.modality.empty()
                          ? layout.factors
                          : layout.pairs[layout.pair_of(one.participant, one.modality)].features;
  const Index values = width * std::ssize(one.times);
  const auto [count, size] = draws.shape;
  const Index group = std::clamp<Index>(kValuesHeld / values, 1, count);
  budget.require("holding the predictions",
                 16.0 * static_cast<double>(values * (group + (group < count ? 2 : 1))));
  for (Index first = 0; first < count; first += group) {
    msrm::Matrix some({std::min(group, count - first), size});
    std::copy_n(&draws(first, 0), some.shape.size(), some.values.begin());
    const gp::Moments moments = one.modality.empty()
                                    ? problem.latent(some, one.run, one.times, budget.rest())
                                    : problem.predict(some, one.run, one.participant, one.modality,
                                                      one.times, true, budget.rest());
    if (first > 0) {
      join_mixture(
          one, moments,
          static_cast<double>(some.shape.rows) / static_cast<double>(first + some.shape.rows));
    } else {
      one.mean = moments.mean();
      one.sd = moments.standard_deviation();
    }
  }
}

void fill(const msrm::Model& model, const msrm::Data& donors, std::span<MsrmPrediction> all,
          const Budget& budget) {
  const std::vector<msrm::RunPaths> runs = condition(model, donors, budget.rest(bytes_of(donors)));
  for (MsrmPrediction& one : all) {
    const auto run = std::ranges::find(runs, one.run, &msrm::RunPaths::run);
    if (run == runs.end()) reject("The run '{}' has only modalities of weight zero.", one.run);
    budget.require("holding the predictions",
                   16.0 * static_cast<double>(std::ssize(one.times) * width_of(model, one)));
    one.mean =
        (one.modality.empty()
             ? latent(model, *run,
                      one.participant.empty() ? model.participants[0] : one.participant, one.times)
             : predict(model, *run, one.participant, one.modality, one.times))
            .values;
  }
}

void fill(const gp::Model& model, const msrm::Data& donors, std::span<MsrmPrediction> all,
          const Budget& budget) {
  budget.require("a copy of the data", bytes_of(model.data) + 2 * bytes_of(donors));
  const gp::Problem problem =
      model.problem(budget.rest())
          .with_data(model.standardizer.empty() ? donors : standardize(donors, model.standardizer),
                     budget.rest());
  const msrm::Matrix draws = model.draws(std::max<Index>(200, std::ssize(model.chains)));
  for (MsrmPrediction& one : all) {
    mix_draws(problem, draws, one, budget);
    for (const msrm::Scaling& scaling : model.standardizer) {
      if (scaling.participant == one.participant && scaling.modality == one.modality)
        msrm::unstandardize(scaling, one.mean.values, one.sd.values, msrm::Dispersion::sd);
    }
  }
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

auto load_model(const std::filesystem::path& path, const Budget& budget) {
  if (std::error_code absent; std::filesystem::is_regular_file(path, absent))
    budget.require(path.string(), 2 * static_cast<double>(std::filesystem::file_size(path)));
  const Archive archive = io::load_archive(path);
  return std::pair(msrm::from_archive(archive), msrm::read_column_names(archive));
}

std::vector<std::string> names_of(const std::vector<msrm::ColumnNames>& columns,
                                  const msrm::Target& pair) {
  for (const auto& [participant, modality, names] : columns) {
    if (pair == msrm::Target{participant, modality}) return names;
  }
  return {};
}

void warn_of_unmatched_columns(const std::vector<msrm::ColumnNames>& fitted,
                               MsrmManifest& manifest) {
  for (const auto& [participant, modality, names] : manifest.columns) {
    if (names.size() < 2 || !names_of(fitted, {participant, modality}).empty()) continue;
    manifest.warnings.push_back(
        fmt::format("The model has no names for the columns of '{}' of '{}', so they were taken in "
                    "their order. "
                    "Fit it again from tables with headers to have them matched by name.",
                    modality, participant));
    return;
  }
}

// With no targets, the paths: each participant's, or one for everybody.
std::set<msrm::Target> choose_outputs(const msrm::Donors& donors, const msrm::Data& data,
                                      bool paths_differ) {
  if (!donors.targets.empty()) return donors.targets;
  std::set<msrm::Target> paths;
  for (const msrm::Stream& stream : data)
    paths.insert({paths_differ ? stream.participant : "", ""});
  return paths;
}

}  // namespace

MsrmPredictOutcome run(const MsrmPredictJob& job) {
  const Budget budget(job.execution);
  const auto [model, fitted_columns] = load_model(job.model, budget);
  const auto* regularized = std::get_if<msrm::Model>(&model);
  const double step =
      job.step_s.value_or(regularized != nullptr ? regularized->settings.latent_dt : 1);
  require_range("step", step, 1e-12, 1e15, "s");
  MsrmManifest manifest = read_msrm_manifest(job.manifest, budget.rest(), fitted_columns);
  warn_of_unmatched_columns(fitted_columns, manifest);
  const msrm::Data& data = manifest.data;
  msrm::validate(data);

  const bool paths_differ = regularized != nullptr && regularized->groups().size() > 1;
  std::vector<MsrmPrediction> all;
  const auto donors_for = [&](const std::string& participant) {
    return job.donors.targets.empty() ? data : job.donors.choose(data, participant);
  };
  std::vector<std::size_t> counts;  // of each target's predictions
  for (const msrm::Target& target : choose_outputs(job.donors, data, paths_differ)) {
    const msrm::Data donors = donors_for(target.participant);
    if (donors.empty()) {
      reject("No streams are left to predict '{}' of '{}' from.", target.modality,
             target.participant);
    }
    std::vector<MsrmPrediction> own = plan(target, data, donors, step);
    for (MsrmPrediction& one : own) one.names = names_of(fitted_columns, target);
    counts.push_back(own.size());
    std::ranges::move(own, std::back_inserter(all));
  }
  manifest.files.push_back(job.model);
  const io::Outputs outputs{io::OutputKind::prediction, manifest.files, job.force};
  plan_prediction_files(all, job.folder, outputs);

  std::span<MsrmPrediction> rest = all;
  for (const std::size_t count : counts) {
    const std::span<MsrmPrediction> own = rest.first(count);
    const msrm::Data donors = donors_for(own[0].participant);
    std::visit([&](const auto& fitted) { fill(fitted, donors, own, budget); }, model);
    rest = rest.subspan(own.size());
  }
  for (MsrmPrediction& one : all) {
    if (const msrm::Stream* truth = find_truth(data, one)) one.scores = score(*truth, one.mean);
  }
  if (job.execution.progress) job.execution.progress("save", 0);  // the last chance to cancel
  return save_predictions(std::move(all), job.folder, outputs, manifest.warnings);
}

}  // namespace assay::jobs
