#include "msrm/regularized/coordinates.h"

#include "core/numbers.h"

namespace assay::msrm::regularized {
namespace {

bool is_lag(const Kernel& kernel, Index i) { return i + 1 == std::ssize(kernel.parameters); }

double to_coordinate(const Kernel& kernel, Index i, double value) {
  return is_lag(kernel, i) ? value : std::log(value);
}

double from_coordinate(const Kernel& kernel, Index i, double coordinate) {
  return is_lag(kernel, i) ? coordinate : std::exp(coordinate);
}

VectorXd coordinates_of(const Kernel& kernel) {
  VectorXd all(kernel.parameters.size());
  for (Index i = 0; i < all.size(); ++i) all[i] = to_coordinate(kernel, i, kernel.parameters[i]);
  return all;
}

VectorXd mean_coordinates(const std::vector<Kernel>& kernels, const std::vector<Index>& pairs) {
  VectorXd sum = VectorXd::Zero(std::ssize(kernels[pairs[0]].parameters));
  for (const Index pair : pairs) sum += coordinates_of(kernels[pair]);
  return sum / static_cast<double>(pairs.size());
}

// The user's priors at `point`, and their gradient.
std::pair<double, VectorXd> prior_penalty(const Response& response, const VectorXd& point) {
  double value = 0;
  VectorXd slope = VectorXd::Zero(point.size());
  const auto add = [&](Index i, double target, double strength) {
    value += strength * square(point[i] - target) / 2;
    slope[i] += strength * (point[i] - target);
  };
  if (response.lag_prior)
    add(point.size() - 1, response.lag_prior->mean, 1 / square(response.lag_prior->sd));
  for (const auto& [name, reference] : response.prior_reference) {
    const Index i = response.kernel.index_of(name);
    add(i, to_coordinate(response.kernel, i, reference), response.prior_strength);
  }
  return {value, slope};
}

// Twice the mean weight of one of the modality's entries.
double likelihood_scale(const Design& design, const std::string& modality) {
  double weight = 0;
  double entries = 0;
  for (const Design::Block& block : design.blocks) {
    if (block.source.modality != modality) continue;
    weight += block.weight;
    entries += block.entries;
  }
  return 2 * weight / entries;
}

}  // namespace

Coordinates::Coordinates(const Settings& settings, const Design& design, const GroupKernels* frozen)
    : initial_(design.pairs.size()), slots_(design.pairs.size()) {
  std::array<std::vector<double>, 3> lists;
  for (const auto& [name, response] : *settings.responses) {
    const bool pooled = frozen != nullptr && response.pooling != Pooling::none;
    const Kernel first =
        pooled && frozen->contains(name) ? frozen->at(name) : response.initial_kernel();
    const std::vector<Interval> box = response.parameter_bounds();
    std::vector<Index> pairs;
    for (Index p = 0; p < std::ssize(design.pairs); ++p) {
      if (design.pairs[p].modality != name) continue;
      initial_[p] = first;
      if (!design.scored[p]) continue;
      pairs.push_back(p);
      if (response.pooling == Pooling::shared && (pooled || p != pairs[0])) {
        slots_[p] = slots_[pairs[0]];
        continue;
      }
      for (const Index i : response.free_parameters()) {
        slots_[p].push_back({i, std::ssize(lists[0])});
        lists[0].push_back(to_coordinate(first, i, first.parameters[i]));
        lists[1].push_back(to_coordinate(first, i, box[i][0]));
        lists[2].push_back(to_coordinate(first, i, box[i][1]));
      }
    }
    if (pairs.empty()) continue;
    const bool plain = settings.response_penalty_scaling == ResponseScaling::objective;
    const double scale = plain ? 1 : likelihood_scale(design, name);
    modalities_.push_back({name, response, pairs, scale,
                           plain ? 1 / static_cast<double>(pairs.size()) : scale,
                           pooled ? std::optional(coordinates_of(first)) : std::nullopt});
  }
  start = view(lists[0]);
  lower = view(lists[1]);
  upper = view(lists[2]);
}

std::optional<std::vector<Kernel>> Coordinates::kernels(const VectorXd& x) const {
  std::vector<Kernel> all = initial_;
  for (std::size_t p = 0; p < all.size(); ++p) {
    for (const auto [i, coordinate] : slots_[p])
      all[p].parameters[i] = from_coordinate(all[p], i, x[coordinate]);
    if (!all[p].fault().empty()) return std::nullopt;
  }
  for (const auto& [name, kernel] : group_kernels(all)) {
    if (!kernel.fault().empty()) return std::nullopt;
  }
  return all;
}

Coordinates::GroupKernels Coordinates::group_kernels(const std::vector<Kernel>& kernels) const {
  GroupKernels groups;
  for (const Modality& modality : modalities_) {
    if (modality.response.pooling == Pooling::none) continue;
    Kernel& group = groups[modality.name] = kernels[modality.pairs[0]];
    if (modality.response.pooling == Pooling::shared) continue;
    const VectorXd mean = mean_coordinates(kernels, modality.pairs);
    for (const Index i : modality.response.free_parameters())
      group.parameters[i] = from_coordinate(group, i, mean[i]);
  }
  return groups;
}

double Coordinates::penalty(const std::vector<Kernel>& kernels, VectorXd& gradient) const {
  double total = 0;
  for (const Modality& modality : modalities_) {
    const Response& response = modality.response;
    const VectorXd center = modality.center.value_or(mean_coordinates(kernels, modality.pairs));
    const auto add = [&](Index pair, double scale, double value, const VectorXd& slope) {
      total += scale * value;
      for (const auto [i, coordinate] : slots_[pair]) gradient[coordinate] += scale * slope[i];
    };
    for (const Index pair : modality.pairs) {
      const VectorXd own = coordinates_of(kernels[pair]);
      if (response.pooling == Pooling::none) {
        const auto [value, slope] = prior_penalty(response, own);
        add(pair, modality.own_scale, value, slope);
      } else if (!modality.center) {
        const auto [value, slope] = prior_penalty(response, center);
        add(pair, modality.scale / static_cast<double>(modality.pairs.size()), value, slope);
      }
      if (response.pooling == Pooling::partial) {
        add(pair, modality.own_scale * response.pooling_strength, (own - center).squaredNorm() / 2,
            own - center);
      }
    }
  }
  return total;
}

void Coordinates::add_slopes(Index pair, const Kernel& kernel, const Jet::Slopes& slopes,
                             VectorXd& gradient) const {
  for (const auto [i, coordinate] : slots_[pair])
    gradient[coordinate] += slopes[i] * (is_lag(kernel, i) ? 1 : kernel.parameters[i]);
}

}  // namespace assay::msrm::regularized
