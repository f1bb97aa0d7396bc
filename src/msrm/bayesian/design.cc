#include "msrm/bayesian/design.h"

#include "msrm/survey/course.h"

namespace assay::msrm::bayesian {
namespace {

double lookup(const Weights& by_modality, const std::string& modality) {
  const auto found = by_modality.find(modality);
  return found == by_modality.end() ? 0 : found->second;
}

// Ornstein-Uhlenbeck noise is Markov, so each sample's innovation needs only the sample before.
Node whitened(Index modality, double time, double previous_time, double timescale) {
  const double gap = (time - previous_time) / timescale;
  const double gain = 1 / std::sqrt(-std::expm1(-2 * gap));
  const double memory = std::exp(-gap);
  if (memory < 1e-20) return {modality, time};
  return {modality, time, gain, previous_time, -gain * memory};
}

}  // namespace

Design::Design(Settings given, Layout known, Data streams,
               const std::map<std::string, Interval>& domains, Context& context)
    : settings(std::move(given)), layout(std::move(known)), data(std::move(streams)) {
  const Catalog catalog(data, context);
  settings.priors.noise = settings.priors.noise.bounded({0, kInfinity});
  if (const Index order = quadrature_order(settings); order > 0) rule = gauss_legendre(order);
  for (const std::string& name : catalog.runs) {
    runs.push_back(
        {name, domains.contains(name) ? domains.at(name) : catalog.domains[runs.size()]});
    require_duration(name, runs.back().domain);
  }
  std::vector<Index> pairs;
  std::vector<Scaling> unscaled;
  for (const Catalog::Pair& pair : catalog.pairs) {
    pairs.push_back(layout.pair_of(pair.participant, pair.modality));
    require_features(catalog.entries[pair.streams[0]].stream, layout.pairs[pairs.back()].features);
    unscaled.push_back({{}, {}, std::vector(pair.features, 0.0), std::vector(pair.features, 1.0)});
  }
  std::vector<std::vector<Index>> rows;
  for (const Catalog::Entry& entry : catalog.entries) {
    const auto [envelope, tolerance] =
        edge_rule(entry.run, modality_of(layout, entry.stream.modality));
    rows.push_back(
        catalog.scored_rows(std::ssize(rows), envelope, runs[entry.run].domain, tolerance));
  }
  Panels grouped(catalog, rows, unscaled, context);
  const std::vector<std::vector<Node>> nodes = place_rows(catalog, rows, grouped.patterns);
  panels = std::move(grouped.panels);

  means = variances = VectorXd::Zero(layout.features);
  counts.resize(layout.features);
  pair_counts.setZero(std::ssize(layout.pairs));
  for (Panels::Panel& panel : panels) {
    panel.pair = pairs[panel.pair];
    for (Index& feature : panel.features) feature += layout.pairs[panel.pair].first_feature;
    for (const Panels::Segment& segment : panel.segments) {
      stretches[segment.pattern].features += segment.values.cols();
      pair_counts[panel.pair] += static_cast<double>(segment.values.size());
    }
  }
  context.for_each(std::ssize(panels), [&](Index i) { standardize(panels[i], nodes); });
  bound_noise(catalog);
  constant = pair_counts.sum() * std::log(kRootTwoPi);
  for (std::size_t s = 0; s < stretches.size(); ++s) {
    for (const Node& node : nodes[s])
      constant -= static_cast<double>(stretches[s].features) * std::log(node.gain);
  }
}

std::pair<Interval, double> Design::edge_rule(Index run, std::optional<Index> modality) const {
  if (!modality) return {{0, 0}, 0};
  const auto [first, last] = runs[run].domain;
  const double tolerance = 1e-10 * std::max({1.0, std::abs(first), std::abs(last)});
  if (settings.edge_observations == Edges::include) return {{0, 0}, tolerance};
  const auto [low, high] = layout.responses[*modality].second.support_envelope();
  return {{std::min(low, 0.0), std::max(high, 0.0)}, tolerance};
}

Flags Design::scored(Index run, std::optional<Index> modality,
                     std::span<const double> times) const {
  const auto [envelope, tolerance] = edge_rule(run, modality);
  Flags flags;
  for (const double time : times)
    flags.push_back(inside(time, envelope, runs[run].domain, tolerance));
  return flags;
}

// Fills in the stretches and the runs' nodes, and returns each stretch's own.
std::vector<std::vector<Node>> Design::place_rows(const Catalog& catalog,
                                                  const std::vector<std::vector<Index>>& rows,
                                                  const std::vector<Panels::Pattern>& patterns) {
  std::vector<std::vector<Node>> all;
  for (const auto& [index, places] : patterns) {
    const Catalog::Entry& entry = catalog.entries[index];
    const Stream& stream = entry.stream;
    const Index modality = modality_of(layout, stream.modality);
    const double timescale = lookup(settings.noise_timescales, stream.modality);
    const double baseline = lookup(settings.run_baseline_sd, stream.modality);
    std::vector<Node>& own = all.emplace_back();
    for (const Index place : places) {
      const double time = stream.times[rows[index][place]];
      own.push_back(own.empty() || timescale == 0
                        ? Node{modality, time}
                        : whitened(modality, time, own.back().time, timescale));
    }
    runs[entry.run].stretches.push_back(std::ssize(stretches));
    stretches.push_back({layout.pair_of(stream.participant, stream.modality),
                         entry.run,
                         {},
                         VectorXd(own.size()),
                         baseline * baseline});
  }
  for (Run& run : runs) {
    std::map<Node, Index> numbers;
    for (const Index s : run.stretches) {
      for (const Node& node : all[s]) numbers.try_emplace(node);
    }
    if (numbers.empty())
      reject("No row of run '{}' lies far enough inside it for its response to fit.", run.name);
    std::vector<Node> nodes;
    for (auto& [node, number] : numbers) {
      number = std::ssize(nodes);
      nodes.push_back(node);
    }
    for (const Index s : run.stretches) {
      for (const Node& node : all[s]) {
        stretches[s].ones[std::ssize(stretches[s].nodes)] = node.gain + node.previous_gain;
        stretches[s].nodes.push_back(numbers.at(node));
      }
      stretches[s].squared_length = stretches[s].ones.squaredNorm();
    }
    run.planner = std::make_unique<Planner>(std::move(nodes), layout.factors);
  }
  return all;
}

void Design::standardize(Panels::Panel& panel, const std::vector<std::vector<Node>>& nodes) {
  for (Index j = 0; j < std::ssize(panel.features); ++j) {
    const Index f = panel.features[j];
    for (const Panels::Segment& segment : panel.segments) {
      counts[f] += segment.values.rows();
      means[f] += segment.values.col(j).sum();
    }
    means[f] /= static_cast<double>(counts[f]);
    for (Panels::Segment& segment : panel.segments) {
      auto column = segment.values.col(j);
      column.array() -= means[f];
      variances[f] += column.squaredNorm() / static_cast<double>(counts[f]);
      const std::vector<Node>& own = nodes[segment.pattern];
      for (Index n = column.size() - 1; n > 0 && !settings.noise_timescales.empty(); --n)
        column[n] = own[n].gain * column[n] + own[n].previous_gain * column[n - 1];
    }
  }
}

void Design::bound_noise(const Catalog& catalog) {
  const Prior& prior = settings.priors.noise;
  noise_bounds.assign(layout.pairs.size(), {prior.lower, prior.upper});
  redness.setOnes(std::ssize(layout.pairs));
  for (const Catalog::Pair& pair : catalog.pairs) {
    const Index p = layout.pair_of(pair.participant, pair.modality);
    const double step = typical_step(catalog.entries[pair.streams[0]].stream.times);
    if (const double timescale = lookup(settings.noise_timescales, pair.modality);
        timescale > 0 && step > 0)
      redness[p] = 1 / std::tanh(step / timescale / 2);
    const double floor = lookup(settings.noise_floors, pair.modality) * redness[p] *
                         variances.segment(layout.pairs[p].first_feature, pair.features).mean();
    noise_bounds[p][0] = std::max(prior.lower, std::min(floor, prior.upper / 2));
  }
}

void Design::require_observations() const {
  for (const auto& [participant, modality, first, count] : layout.pairs) {
    for (Index f = 0; f < count; ++f) {
      if (counts[first + f] > 0) continue;
      reject("{} is never observed far enough inside a run for its response to fit.",
             describe_feature(data, participant, modality, f));
    }
  }
}

Covariance Design::covariance(const VectorXd& x) const {
  return {layout.kernels(span_of(x)), length_scale(settings, x), rule};
}

Index Design::run_of(const std::string& name) const {
  const Index run = position(runs, name, &Run::name);
  if (run == std::ssize(runs)) reject("There are no observations in a run '{}'.", name);
  return run;
}

}  // namespace assay::msrm::bayesian
