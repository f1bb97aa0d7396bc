#include "jobs/msrm/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "jobs/msrm/pages.h"

namespace assay::jobs {
namespace {

using Json = nlohmann::ordered_json;
namespace gp = msrm::bayesian;

constexpr std::size_t kMostRuns = 8;
constexpr Index kPoints = 800;

std::vector<double> evenly(msrm::Interval range, Index count) {
  std::vector<double> points(count);
  for (Index i = 0; i < count; ++i)
    points[i] =
        std::lerp(range[0], range[1], static_cast<double>(i) / static_cast<double>(count - 1));
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

// Adds the responses' table and plot.
class ResponseSection {
 public:
  ResponseSection(MsrmSummary& summary, const std::vector<msrm::LagVerdict>& verdicts,
                  std::map<std::string, gp::DelayErrors> errors = {})
      : summary_(summary), verdicts_(verdicts), errors_(std::move(errors)) {
    summary.json["responses"] = Json::array();
  }

  void add(const std::string& modality, const std::optional<std::string>& participant,
           const msrm::Response& response, const msrm::Kernel& kernel) {
    const std::string name =
        participant ? fmt::format("{} of {}", modality, *participant) : modality;
    const auto names = msrm::parameter_names(kernel.family);
    Json entry{{"modality", modality},
               {"participant", participant ? Json(*participant) : Json()},
               {"family", msrm::name_of(kernel.family)},
               {"peak_delay_s", kernel.peak_delay()},
               {"parameters", Json::object()}};
    std::vector<std::string> values;
    for (std::size_t i = 0; i < names.size(); ++i) {
      entry["parameters"][std::string(names[i])] = kernel.parameters[i];
      values.push_back(fmt::format("{} {:.3g}", names[i], kernel.parameters[i]));
    }
    const std::vector<msrm::Interval> box = response.parameter_bounds();
    for (const Index i : response.free_parameters()) {
      for (const double bound : box[i]) {
        if (std::abs(kernel.parameters[i] - bound) <= 1e-7 * std::max(1.0, std::abs(bound)))
          summary_.warnings.push_back(
              fmt::format("The {} of {} ended at its bound, {:g}.", names[i], name, bound));
      }
    }
    std::string peak = fmt::format("{:.2f} s", kernel.peak_delay());
    if (const auto own = errors_.find(modality); own != errors_.end()) {
      entry.update({{"standard_error_s", own->second.lag},
                    {"peak_standard_error_s", own->second.peak_delay}});
      if (own->second.peak_delay > 0)
        peak = fmt::format("{:.2f} ± {:.2g} s", kernel.peak_delay(), own->second.peak_delay);
    }
    const std::string verdict = add_verdict(modality, entry);
    summary_.json["responses"].push_back(entry);
    table_.rows.push_back({name, std::string(msrm::name_of(kernel.family)), peak, verdict,
                           fmt::format("{}", fmt::join(values, ", "))});
    if (kernel.family == msrm::Family::identity) return;
    const std::vector<double> lags = evenly(kernel.support(), kPoints);
    plot_.lines.push_back({name, lags, kernel.evaluate(lags)});
  }

  void finish() {
    std::vector<report::Block>& blocks = summary_.page.blocks;
    blocks.insert(blocks.end(), {report::Heading{"Responses"}, table_});
    if (!plot_.lines.empty()) blocks.emplace_back(plot_);
  }

 private:
  // Returns it in words.
  std::string add_verdict(const std::string& modality, Json& entry) const {
    const auto own = std::ranges::find(verdicts_, modality, &msrm::LagVerdict::modality);
    entry["supported"] = nullptr;
    if (own == verdicts_.end()) return "";
    entry.update({{"supported", own->supported},
                  {"p_value", own->p_value},
                  {"against", own->against},
                  {"rivals", Json::array()}});
    std::string words = fmt::format("{} (p = {:.2g})", own->supported ? "yes" : "no", own->p_value);
    for (const auto& [peaks, excess] : own->rivals)
      entry["rivals"].push_back({{"peak_delay_s", peaks.at(modality)}, {"excess", excess}});
    if (own->supported && !own->rivals.empty()) {
      const auto& [peaks, excess] = own->rivals[0];
      words += fmt::format("; a rival at {:.2f} s loses by {:.3g}", peaks.at(modality), excess);
    }
    return words;
  }

  MsrmSummary& summary_;
  const std::vector<msrm::LagVerdict>& verdicts_;
  std::map<std::string, gp::DelayErrors> errors_;
  report::Table table_{{"Modality", "Family", "Peak", "Lag supported", "Parameters"}};
  report::LinePlot plot_{
      "Lag (s)", "Response",
      "Each response has unit energy. Only differences between delays are identified."};
};

MsrmSummary start_summary(std::string_view model, const msrm::RunRecord& record,
                          report::Facts facts) {
  double seconds = 0;
  for (const auto& [stage, own] : record.seconds) seconds += own;
  facts.items.emplace_back(
      "Time", fmt::format("{:.2f} s on {}, threads: {}", seconds, record.backend, record.threads));
  return {{{"model", model},
           {"backend", record.backend},
           {"threads", record.threads},
           {"seconds", record.seconds}},
          {"Shared response model", {std::move(facts)}},
          record.warnings};
}

void add_posterior(const gp::Model& model, const gp::Layout& layout, MsrmSummary& summary) {
  const gp::Verdict& verdict = model.verdict.value();
  summary.json["sampling"] = {{"passes", verdict.passes},
                              {"max_rank_rhat", verdict.overall.r_hat},
                              {"min_bulk_ess", verdict.overall.ess_bulk},
                              {"min_tail_ess", verdict.overall.ess_tail},
                              {"timing", Json::array()}};
  if (!verdict.passes)
    summary.warnings.emplace_back(
        "The chains do not pass the limits on R-hat and ESS; take more draws.");
  report::Table intervals{{"Parameter", "Median", "95% interval"}};
  for (Index i = layout.first_timing(); const auto& [modality, name, prior] : layout.timing) {
    std::vector<double> draws;
    for (const gp::Chain& chain : model.chains) {
      for (Index row = 0; row < chain.draws.shape.rows; ++row) draws.push_back(chain.draws(row, i));
    }
    std::ranges::sort(draws);
    const double median = draws[draws.size() / 2];
    const std::array interval{draws[draws.size() / 40],
                              draws[draws.size() - 1 - draws.size() / 40]};
    summary.json["sampling"]["timing"].push_back({{"modality", modality ? Json(*modality) : Json()},
                                                  {"parameter", name},
                                                  {"median", median},
                                                  {"interval", interval}});
    intervals.rows.push_back({modality ? fmt::format("{} of {}", name, *modality) : name,
                              fmt::format("{:.3g}", median),
                              fmt::format("{:.3g} to {:.3g}", interval[0], interval[1])});
    ++i;
  }
  report::Table checks{{"Quantity", "Largest R-hat", "Least bulk ESS", "Least tail ESS"}};
  for (const auto& [kind, worst] : verdict.worst) {
    checks.rows.push_back({kind, fmt::format("{:.4f}", worst.r_hat),
                           fmt::format("{:.0f}", worst.ess_bulk),
                           fmt::format("{:.0f}", worst.ess_tail)});
  }
  std::vector<report::Block>& blocks = summary.page.blocks;
  blocks.emplace_back(
      report::Heading{verdict.passes ? "Posterior: passes" : "Posterior: does not pass"});
  if (!intervals.rows.empty()) blocks.emplace_back(intervals);
  blocks.emplace_back(checks);
}

}  // namespace

MsrmSummary summarize(const msrm::Model& model) {
  const msrm::Restart& best = model.restarts[model.best_restart];
  const double objective = best.objective_components.total;
  const auto iterations = best.objective_history.size() - 1;
  MsrmSummary summary = start_summary(
      "r", model.record,
      {{{"Model", fmt::format("R-MSRM, factors: {}", model.settings.features)},
        {"Data", fmt::format("participants: {}, runs: {}", model.participants.size(),
                             model.training.size())},
        {"Objective", fmt::format("{:.8g}", objective)},
        {"Converged",
         fmt::format("{}, after {} iterations", best.converged ? "yes" : "no", iterations)}}});
  summary.json.update(
      {{"objective", objective}, {"converged", best.converged}, {"iterations", iterations}});
  if (!best.converged)
    summary.warnings.emplace_back("The fit reached max_iter before it converged.");
  ResponseSection responses(summary, model.lags);
  for (const auto& [modality, response] : *model.settings.responses) {
    if (model.group_kernels.contains(modality))
      responses.add(modality, {}, response, model.group_kernels.at(modality));
    for (const auto& [scaling, kernel, loadings, noise] : model.mappings) {
      if (scaling.modality == modality && response.pooling == msrm::Pooling::none)
        responses.add(modality, scaling.participant, response, kernel);
    }
  }
  responses.finish();
  for (const msrm::RunPaths& run :
       std::span(model.training).first(std::min(kMostRuns, model.training.size()))) {
    const std::string& participant = run.sources.front().participant;
    const std::vector<double> times = run.grid.times();
    summary.page.blocks.emplace_back(
        plot_columns(times, latent(model, run, participant, times).values, "factor",
                     fmt::format("The path of {} in {}.", participant, run.run)));
  }
  return summary;
}

MsrmSummary summarize(const gp::Model& model, const gp::Problem& problem,
                      const Execution& execution) {
  const gp::Start& best = gp::best_of(model.starts);
  const gp::Layout& layout = problem.layout();
  MsrmSummary summary = start_summary(
      model.verdict ? "posterior" : "map", model.record,
      {{{"Model", fmt::format("GP-MSRM in banded form, factors: {}", layout.factors)},
        {"Data", fmt::format("features: {}, runs: {}", layout.features, model.domains.size())},
        {"Objective", fmt::format("{:.10g}", best.objective)},
        {"Qualified",
         fmt::format("{}: the projected gradient is {:.2g}", best.qualified() ? "yes" : "no",
                     best.physical_projected_gradient)},
        {"Fallbacks", std::to_string(best.fallbacks)}}});
  summary.json.update({{"objective", best.objective},
                       {"qualified", best.qualified()},
                       {"projected_gradient", best.physical_projected_gradient},
                       {"iterations", best.iterations},
                       {"form", "banded"},
                       {"fallbacks", best.fallbacks},
                       {"length_scale_s", model.settings.length_scale_prior
                                              ? best.parameters.back()
                                              : model.settings.length_scale.value()}});
  if (!best.qualified())
    summary.warnings.push_back(fmt::format("The fit is not qualified: {}.", best.message));
  summary.json["noise_timescales_s"] = model.settings.noise_timescales;
  ResponseSection responses(summary, model.lags,
                            model.lags.empty() || model.verdict
                                ? std::map<std::string, gp::DelayErrors>()
                                : problem.delay_errors(best.parameters, model.lags[0].against,
                                                       gp::TimingErrors::blocks, execution));
  const std::vector<msrm::Kernel> kernels = layout.kernels(best.parameters);
  for (std::size_t m = 0; m < kernels.size(); ++m)
    responses.add(layout.responses[m].first, {}, layout.responses[m].second, kernels[m]);
  responses.finish();
  msrm::Matrix optimum({1, layout.size()});
  optimum.values = best.parameters;
  for (std::size_t shown = 0; const auto& [run, domain] : model.domains) {
    if (++shown > kMostRuns) break;
    const std::vector<double> times = evenly(domain, 2 * kPoints);
    summary.page.blocks.emplace_back(
        plot_columns(times, problem.latent(optimum, run, times, execution).mean(), "factor",
                     fmt::format("The shared path in {}, at the MAP.", run)));
  }
  if (model.verdict) add_posterior(model, layout, summary);
  return summary;
}

}  // namespace assay::jobs
