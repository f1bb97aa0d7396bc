#include "msrm/regularized/design.h"

#include <map>
#include <tuple>

#include "core/memory.h"
#include "core/numbers.h"

namespace assay::msrm::regularized {
namespace {

// Trapezoid weights that do not bridge gaps, summing to one.
VectorXd time_weights(const std::vector<double>& times, std::optional<double> gap_threshold) {
  const Index count = std::ssize(times);
  if (count < 2) return VectorXd::Ones(count);
  const VectorXd gaps = view(times).tail(count - 1) - view(times).head(count - 1);
  std::vector<double> sorted = to_vector(gaps);
  std::ranges::sort(sorted);
  const double typical = (sorted[(count - 2) / 2] + sorted[(count - 1) / 2]) / 2;
  VectorXd weights = VectorXd::Zero(count);
  for (Index i = 0; i < gaps.size(); ++i) {
    if (gaps[i] <= gap_threshold.value_or(2 * typical))
      weights.segment(i, 2).array() += gaps[i] / 2;
  }
  weights = (weights.array() == 0).select(typical, weights);
  return weights / weights.sum();
}

double latent_system_bytes(const Settings& settings, const Catalog& catalog,
                           const std::vector<Grid>& grids) {
  double longest = 0;
  for (const std::string& modality : catalog.modalities) {
    const auto [low, high] = response_of(*settings.responses, modality).support_envelope();
    longest = std::max(longest, high - low);
  }
  const auto factors = static_cast<double>(settings.features);
  const bool single = settings.latent_pooling == LatentPooling::shared;
  double bytes = 0;
  for (const Grid& grid : grids) {
    const auto nodes = static_cast<double>(grid.count);
    const double band = std::min(nodes, longest / grid.step + 3) * factors + 32;
    bytes =
        std::max(bytes, 16 * nodes * factors * band * (single ? 1 : catalog.participants.size()));
  }
  return bytes;
}

}  // namespace

Index Design::runs_at_once(const Context& context) const {
  require_memory("the latent system; try a larger latent_dt or fewer features, since it",
                 latent_bytes, context.memory_limit());
  const double fitting = static_cast<double>(context.memory_limit()) / std::max(latent_bytes, 1.0);
  return fitting >= context.threads() ? std::ssize(runs) : static_cast<Index>(fitting);
}

Design::Design(const Settings& settings, const Catalog& catalog,
               const std::vector<Scaling>& scalings, std::vector<Grid> run_grids, Context& context)
    : pairs(catalog.pairs),
      scored(pairs.size()),
      runs(catalog.runs),
      grids(std::move(run_grids)),
      latent_bytes(latent_system_bytes(settings, catalog, grids)) {
  std::ignore = runs_at_once(context);  // to refuse before any work
  std::vector<std::vector<Index>> rows;
  std::map<std::pair<std::string, Index>, double> shares;  // by participant and run
  for (const Catalog::Entry& entry : catalog.entries) {
    const Stream& stream = entry.stream;
    rows.push_back(catalog.scored_rows(std::ssize(rows), edge_envelope(settings, stream.modality),
                                       grids[entry.run].domain, kEdgeTolerance));
    shares[{stream.participant, entry.run}] +=
        rows.back().empty() ? 0 : settings.modality_weights->at(stream.modality);
  }
  for (const Catalog::Entry& entry : catalog.entries) {
    const Stream& stream = entry.stream;
    const double share = shares.at({stream.participant, entry.run});
    if (share == 0) {
      reject(
          "No row of participant '{}' in run '{}' lies far enough inside the run for its "
          "response to fit.",
          stream.participant, stream.run);
    }
    const std::vector<Index>& kept = rows[blocks.size()];
    Source source{stream.participant, stream.modality, entry.observed};
    VectorXd counts(kept.size());
    for (const Index row : kept) {
      counts[std::ssize(source.scored_times)] = static_cast<double>(entry.counts[row]);
      source.scored_times.push_back(stream.times[row]);
    }
    const VectorXd weights = settings.modality_weights->at(stream.modality) / share /
                             static_cast<double>(shares.size()) *
                             time_weights(source.scored_times, settings.gap_threshold);
    Placement placement(grids[entry.run], source.scored_times,
                        weights.cwiseQuotient(counts).cwiseSqrt());
    blocks.push_back({entry.pair, entry.run, std::move(source), std::move(placement), weights.sum(),
                      counts.sum()});
    if (!kept.empty()) scored[entry.pair] = true;
  }

  panels = Panels(catalog, rows, scalings, context);
  using Energies = std::vector<std::pair<Index, double>>;
  context.fold_in_order(
      std::ssize(panels.panels),
      [&](Index i) {
        Energies energies;
        for (Panels::Segment& segment : panels.panels[i].segments) {
          const auto& [block, places] = panels.patterns[segment.pattern];
          const Eigen::ArrayXd gains = blocks[block].placement.gains(places);
          segment.values.array().colwise() *= gains;
          energies.emplace_back(block, segment.values.squaredNorm());
        }
        return energies;
      },
      [&](Index, const Energies& energies) {
        for (const auto& [block, energy] : energies) blocks[block].energy += energy;
      });
}

}  // namespace assay::msrm::regularized
