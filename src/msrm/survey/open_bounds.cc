#include "msrm/survey/open_bounds.h"

#include <cmath>

#include "msrm/catalog.h"

namespace assay::msrm {
namespace {

constexpr double kAroundAStartS = 2;
constexpr double kSameStartS = 0.75;
constexpr double kWidening = 2;

void hold(Interval& bounds, double low, double high) {
  bounds = {std::min(bounds[0], low), std::max(bounds[1], high)};
}

// Moves one end of a positive parameter's bounds outwards by `factor`, within what is valid.
void stretch(std::string_view name, int end, double factor, Interval& bounds) {
  const bool is_shape = name.ends_with("shape");
  const double most = name == "undershoot_ratio" ? 0.9 : is_shape ? 1e3 : INFINITY;
  if (end == 0) bounds[0] = std::max(bounds[0] / factor, is_shape ? 1.0 : 0.0);
  if (end == 1) bounds[1] = std::max(bounds[1], std::min(bounds[1] * factor, most));
}

}  // namespace

OpenBounds::OpenBounds(Responses& responses) {
  const std::vector<std::string> references = reference_modalities(responses);
  for (auto& [modality, response] : responses) {
    const std::vector<Interval> box = response.parameter_bounds();
    for (const Index i : response.free_parameters()) {
      const std::string name(parameter_names(response.kernel.family)[i]);
      // Nothing holds a lag that the others are measured from.
      const bool floats = name == "lag" && position(references, modality) < std::ssize(references);
      if (response.bounds.try_emplace(name, box[i]).second && !floats)
        open_.emplace(modality, name);
    }
  }
}

void OpenBounds::include(const std::vector<Kernels>& starts, Responses& responses) const {
  for (auto& [modality, response] : responses) {
    for (const Kernels& start : starts) {
      if (!open_.contains({modality, "lag"})) continue;
      const double lag = start.at(modality).lag();
      hold(response.bounds["lag"], lag - kAroundAStartS, lag + kAroundAStartS);
    }
  }
}

void OpenBounds::loosen(double reach_s, Responses& responses) const {
  const double origin =
      response_of(responses, reference_modalities(responses).at(0)).initial_kernel().peak_delay();
  for (auto& [modality, response] : responses) {
    const Kernel kernel = response.initial_kernel();
    for (auto& [name, bounds] : response.bounds) {
      if (!open_.contains({modality, name})) continue;
      if (name == "lag") {
        const double level = origin - (kernel.peak_delay() - kernel.lag());
        hold(bounds, level - reach_s, level + reach_s);
      } else if (kernel.family != Family::double_gamma) {
        for (const int end : {0, 1}) stretch(name, end, kWidening, bounds);
      }
    }
  }
}

bool OpenBounds::widen(const std::string& modality, const Kernel& kernel,
                       Responses& responses) const {
  Response& response =
      responses.at(position(responses, modality, &Responses::value_type::first)).second;
  const std::map<std::string, Interval> before = response.bounds;
  for (auto& [name, bounds] : response.bounds) {
    if (!open_.contains({modality, name})) continue;
    const double value = kernel.parameters[kernel.index_of(name)];
    for (const int end : {0, 1}) {
      if (std::abs(value - bounds.at(end)) > 1e-6 * std::max(1.0, std::abs(value))) continue;
      if (name == "lag") {
        bounds.at(end) += (bounds.at(end) - bounds.at(1 - end)) / 2;
      } else {
        stretch(name, end, kWidening, bounds);
      }
    }
  }
  return response.bounds != before;
}

void start_from(const Kernels& kernels, Responses& responses) {
  for (auto& [modality, response] : responses) {
    if (!kernels.contains(modality)) continue;
    const std::vector<Interval> box = response.parameter_bounds();
    for (const Index i : response.free_parameters())
      response.kernel.parameters[i] =
          std::clamp(kernels.at(modality).parameters[i], box[i][0], box[i][1]);
  }
}

std::vector<Kernels> with_given_start(const Responses& responses, std::vector<Kernels> suggested) {
  Kernels given;
  for (const auto& [modality, response] : responses) given[modality] = response.initial_kernel();
  std::erase_if(suggested, [&](const Kernels& start) {
    return std::ranges::all_of(given, [&](const auto& own) {
      return std::abs(own.second.lag() - start.at(own.first).lag()) < kSameStartS;
    });
  });
  suggested.insert(suggested.begin(), std::move(given));
  return suggested;
}

}  // namespace assay::msrm
