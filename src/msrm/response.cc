#include "assay/msrm/response.h"

#include <algorithm>
#include <cmath>

#include "core/reject.h"

namespace assay::msrm {
namespace {

Interval default_bounds(std::string_view name, double value) {
  if (name == "lag") return {value - 2, value + 2};
  if (name.ends_with("shape")) return {std::max(1.0, 0.75 * value), 1.25 * value};
  if (name == "undershoot_ratio") return {0.5 * value, std::min(1.5 * value, (1 + value) / 2)};
  return {0.5 * value, 1.5 * value};
}

void check_kernel(const Kernel& kernel) {
  if (const std::string fault = kernel.fault(); !fault.empty())
    reject("This {} is invalid: {}.", name_of(kernel.family), fault);
}

void check_bounds(std::string_view name, Interval bounds) {
  const auto [low, high] = bounds;
  if (!std::isfinite(low) || !std::isfinite(high) || low >= high)
    reject("The bounds of {} must be finite and increasing, not {:g} and {:g}.", name, low, high);
  if (name != "lag" && low <= 0) reject("The bounds of {} must be positive.", name);
  if (name.ends_with("shape") && (low < 1 || high > 1e5))
    reject("The bounds of {} must be between 1 and 100000.", name);
  if (name == "undershoot_ratio" && high >= 1) reject("The bounds of {} must be below 1.", name);
}

}  // namespace

Kernel Response::initial_kernel() const {
  Kernel initial = kernel;
  for (const auto& [name, value] : fixed) initial.parameters[initial.index_of(name)] = value;
  return initial;
}

std::vector<Index> Response::free_parameters() const {
  std::vector<Index> free;
  const auto names = parameter_names(kernel.family);
  for (Index i = 0; i < std::ssize(names); ++i) {
    if (estimate && !fixed.contains(std::string(names[i]))) free.push_back(i);
  }
  return free;
}

std::vector<Interval> Response::parameter_bounds() const {
  const Kernel initial = initial_kernel();
  std::vector<Interval> all;
  for (const std::string_view name : parameter_names(kernel.family))
    all.push_back(default_bounds(name, initial.parameters[all.size()]));
  for (const auto& [name, given] : bounds) all[initial.index_of(name)] = given;
  return all;
}

// Every support grows with each parameter but the lag, which moves it.
Interval Response::support_envelope() const {
  Kernel earliest = initial_kernel();
  Kernel latest = earliest;
  const std::vector<Interval> box = parameter_bounds();
  for (const Index i : free_parameters()) {
    earliest.parameters[i] = box[i][i + 1 == std::ssize(box) ? 0 : 1];
    latest.parameters[i] = box[i][1];
  }
  return {earliest.support()[0], latest.support()[1]};
}

void validate(const Response& response) {
  check_kernel(response.kernel);
  const Kernel initial = response.initial_kernel();
  check_kernel(initial);
  const auto names = parameter_names(initial.family);
  const std::vector<Interval> box = response.parameter_bounds();
  for (std::size_t i = 0; i < box.size(); ++i) check_bounds(names[i], box[i]);
  for (const Index i : response.free_parameters())
    require_range(fmt::format("initial {}", names[i]), initial.parameters[i], box[i][0], box[i][1]);
  require_range("pooling_strength", response.pooling_strength, 0, 1e300);
  require_range("prior's strength", response.prior_strength, 0, 1e300);
  if (response.lag_prior) {
    if (names.empty()) reject("{} has no lag for a lag_prior.", name_of(initial.family));
    require_range("lag_prior's mean", response.lag_prior->mean, -1e300, 1e300);
    require_range("lag_prior's sd", response.lag_prior->sd, 1e-150, 1e150);
  }
  Kernel reference = initial;
  for (const auto& [name, value] : response.prior_reference)
    reference.parameters[reference.index_of(name)] = value;
  check_kernel(reference);
}

}  // namespace assay::msrm
