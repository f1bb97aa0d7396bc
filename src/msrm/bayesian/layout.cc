#include "msrm/bayesian/layout.h"

#include <set>
#include <tuple>

namespace assay::msrm::bayesian {
namespace {

constexpr Index kDefaultOrder = 32;
// Past this many Matérn decay lengths the quadrature's running sums would overflow.
constexpr double kLongestSupport = 300;
constexpr std::array<std::string_view, 5> kBlocks{"loading", "offset", "noise", "filter", "gp"};

void check_numbers(const Settings& settings) {
  require_range("number of features", settings.features, 1, kMaxFactors);
  require_range("length_scale", settings.length_scale.value_or(1), 1e-12, 1e15);
  require_range("loading_sd", settings.priors.loading_sd, 1e-100, 1e100);
  require_range("offset_sd", settings.priors.offset_sd, 1e-100, 1e100);
  validate(settings.priors.noise);
  if (settings.priors.noise.lower < 0 && settings.priors.noise.family != Prior::Family::lognormal)
    reject("The noise prior cannot allow negative variances.");
  if (const auto& prior = settings.length_scale_prior) {
    validate(*prior);
    if (!(prior->lower > 0) || std::isinf(prior->upper))
      reject("A learned length_scale needs a prior with positive, finite bounds.");
  }
  require_range("response_quadrature_order",
                settings.response_quadrature_order.value_or(kDefaultOrder), 8, 1024);
  const SearchConfig& search = settings.search;
  require_range("number of starts", search.starts, 1, 1e6);
  require_range("maxiter", search.maxiter, 1, 1e9);
  for (const double tolerance : {search.ftol, search.gtol, search.physical_gradient_tolerance})
    require_range("search's tolerance", tolerance, 1e-300, 1e100);
  const SamplerConfig& sampler = settings.sampler;
  require_range("number of chains", sampler.chains, 1, 1e4);
  require_range("warmup", sampler.warmup, 1, 1e9);
  require_range("number of draws", sampler.draws, 4, 1e9);
  require_range("start_objective_window", sampler.start_objective_window, 0, 1e300);
  require_range("start_jitter", sampler.start_jitter, 0, 100);
  for (const std::string& block : sampler.blocks) {
    if (position(kBlocks, block) == std::ssize(kBlocks))
      reject("There is no block '{}'; choose from loading, offset, noise, filter and gp.", block);
  }
}

double least_length_scale(const Response& response) {
  Kernel longest = response.initial_kernel();
  for (const Index i : response.free_parameters())
    longest.parameters[i] = response.parameter_bounds()[i][1];
  const auto [low, high] = longest.support();
  return std::numbers::sqrt3 * (high - low) / kLongestSupport;
}

void check_response(const Settings& settings, const std::string& modality,
                    const Response& response) {
  validate(response);
  const Family family = response.kernel.family;
  if (family == Family::sampled)
    reject("The GP model takes no SampledKernel, as '{}' has.", modality);
  if (response.pooling != Pooling::shared && !response.free_parameters().empty())
    reject("The GP model needs pooling 'shared' for the response of '{}'.", modality);
  const double shortest = settings.length_scale_prior ? settings.length_scale_prior->lower
                                                      : settings.length_scale.value_or(INFINITY);
  if (quadrature_order(settings) > 0 && least_length_scale(response) > shortest)
    reject("The response of '{}' is too long for a length_scale of {:g}.", modality, shortest);
}

void add_timing(const Settings& settings, const std::string& modality, const Response& response,
                Layout& layout) {
  const auto given = settings.priors.filters.find(modality);
  auto priors =
      given == settings.priors.filters.end() ? std::map<std::string, Prior>() : given->second;
  for (const Index i : response.free_parameters()) {
    const std::string name(parameter_names(response.kernel.family)[i]);
    layout.timing.push_back(
        {modality, name, priors.at(name).bounded(response.parameter_bounds()[i])});
    priors.erase(name);
    validate(layout.timing.back().prior);
  }
  if (!priors.empty())
    reject("The {} of '{}' has a filter prior, but is not learned.", priors.begin()->first,
           modality);
}

void choose_anchor(const Settings& settings, Layout& layout) {
  const std::vector<Feature>& anchors = settings.factor_anchors;
  const Layout::Pair& first = *std::ranges::min_element(
      layout.pairs, {}, [](const auto& pair) { return std::tie(pair.participant, pair.modality); });
  layout.anchor = settings.anchor.value_or(
      anchors.empty() ? Feature{first.participant, first.modality} : anchors[0]);
  const Index row = layout.row_of(layout.anchor);
  if (anchors.empty()) return;
  std::set<Index> rows;
  for (const Feature& anchor : anchors) rows.insert(layout.row_of(anchor));
  if (layout.factors == 1) reject("One factor takes an anchor, and no factor_anchors.");
  if (std::ssize(rows) != layout.factors || rows.size() != anchors.size())
    reject("The factor_anchors must be {} different features.", layout.factors);
  if (layout.row_of(anchors[0]) != row) reject("The factor_anchors must start with the anchor.");
}

}  // namespace

Index quadrature_order(const Settings& settings) {
  const bool structured = std::ranges::any_of(settings.responses, [](const auto& entry) {
    return entry.second.kernel.family != Family::identity &&
           entry.second.kernel.family != Family::gaussian;
  });
  return settings.response_quadrature_order.value_or(structured ? kDefaultOrder : 0);
}

double shortest_length_scale(const Settings& settings) {
  double shortest = 0;
  for (const auto& [modality, response] : settings.responses)
    shortest = std::max(shortest, least_length_scale(response));
  return quadrature_order(settings) > 0 ? shortest : 0;
}

Responses all_responses(const Settings& settings, const Catalog& catalog) {
  Responses all;
  for (const std::string& modality : catalog.modalities) {
    const Index given = position(settings.responses, modality, &Responses::value_type::first);
    all.emplace_back(modality, given < std::ssize(settings.responses)
                                   ? settings.responses[given].second
                                   : Response{.pooling = Pooling::shared, .estimate = false});
  }
  return all;
}

Layout make_layout(const Settings& settings, const Catalog& catalog) {
  check_numbers(settings);
  const auto require_observed = [&](const auto& by_modality, std::string_view what) {
    for (const auto& [modality, unused] : by_modality) {
      if (position(catalog.modalities, modality) == std::ssize(catalog.modalities))
        reject("The {} name the modality '{}', which has no data.", what, modality);
    }
  };
  require_observed(settings.responses, "responses");
  require_observed(settings.priors.filters, "filter priors");
  require_observed(settings.run_baseline_sd, "run baselines");
  require_observed(settings.noise_timescales, "noise_timescales");
  for (const auto& [modality, sd] : settings.run_baseline_sd)
    require_range("run_baseline_sd", sd, 0, 1e100);
  for (const auto& [modality, seconds] : settings.noise_timescales)
    require_range("noise timescale", seconds, 0, 1e15, "s");

  for (const auto& [modality, share] : settings.noise_floors)
    require_range("noise floor", share, 0, 1);

  Layout layout{.factors = settings.features};
  for (const Catalog::Pair& pair : catalog.pairs) {
    layout.pairs.push_back({pair.participant, pair.modality, layout.features, pair.features});
    layout.features += pair.features;
  }
  layout.responses = all_responses(settings, catalog);
  for (const auto& [modality, response] : layout.responses) {
    check_response(settings, modality, response);
    add_timing(settings, modality, response, layout);
  }
  if (settings.length_scale_prior)
    layout.timing.push_back({std::nullopt, "length_scale", *settings.length_scale_prior});
  choose_anchor(settings, layout);
  return layout;
}

Index Layout::pair_of(const std::string& participant, const std::string& modality) const {
  for (Index p = 0; p < std::ssize(pairs); ++p) {
    if (pairs[p].participant == participant && pairs[p].modality == modality) return p;
  }
  reject("The model has no data of {}; calibrate it first.", describe(participant, modality));
}

Index Layout::row_of(const Feature& feature) const {
  const Pair& pair = pairs[pair_of(feature.participant, feature.modality)];
  if (feature.index < 0 || feature.index >= pair.features)
    reject("There is no feature {} of {}.", feature.index,
           describe(pair.participant, pair.modality));
  return pair.first_feature + feature.index;
}

std::vector<Kernel> Layout::kernels(std::span<const double> x) const {
  if (std::ssize(x) != size()) reject("The model has {} parameters, not {}.", size(), x.size());
  std::vector<Kernel> all;
  Index next = first_timing();
  for (const auto& [modality, response] : responses) {
    all.push_back(response.initial_kernel());
    for (const Index i : response.free_parameters()) all.back().parameters[i] = x[next++];
  }
  return all;
}

VectorXd checked_parameters(const Layout& layout, std::span<const double> x) {
  if (std::ssize(x) != layout.size() || !view(x).allFinite())
    reject("The parameters must be {} finite numbers.", layout.size());
  return view(x);
}

}  // namespace assay::msrm::bayesian
