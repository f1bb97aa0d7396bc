#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/reject.h"
#include "msrm/curve.h"

namespace assay::msrm {
namespace {

constexpr double kMaxShape = 1e4;

struct Description {
  std::string_view name;
  std::vector<std::string_view> parameters = {};
  std::vector<double> defaults = {};
};

// In the order of Family.
const std::array<Description, 6>& families() {
  static const std::array<Description, 6> all{
      {{"Identity"},
       {"Gaussian", {"width", "lag"}, {1, 0}},
       {"Gamma", {"shape", "scale", "lag"}, {3, 1, 0}},
       {"DoubleGamma",
        {"peak_shape", "peak_scale", "undershoot_shape", "undershoot_scale", "undershoot_ratio",
         "lag"},
        {6, 1, 16, 1, 1. / 6, 0}},
       {"BatemanSCR", {"rise", "decay", "lag"}, {0.7, 3, 0}},
       {"SampledKernel"}}};
  return all;
}

const Description& describe(Family family) { return families().at(static_cast<int>(family)); }

std::string sampled_fault(const Kernel& kernel) {
  const auto finite = [](double value) { return std::isfinite(value); };
  if (kernel.lags.size() < 2 || kernel.lags.size() != kernel.values.size() ||
      !std::ranges::all_of(kernel.lags, finite) || !std::ranges::all_of(kernel.values, finite))
    return "it needs two or more finite lags, each with a finite value";
  if (std::ranges::adjacent_find(kernel.lags, std::greater_equal()) != kernel.lags.end())
    return "its lags must be strictly increasing";
  if (std::ranges::all_of(kernel.values, [](double value) { return value == 0; }))
    return "its values are all zero";
  return {};
}

}  // namespace

std::string_view name_of(Family family) { return describe(family).name; }

Family parse_family(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Description& family : families()) {
    if (std::ranges::equal(family.name, name, [](unsigned char a, unsigned char b) {
          return std::tolower(a) == std::tolower(b);
        }))
      return static_cast<Family>(names.size());
    names.push_back(family.name);
  }
  reject("There is no response family '{}'; choose from {}.", name, fmt::join(names, ", "));
}

std::span<const std::string_view> parameter_names(Family family) {
  return describe(family).parameters;
}

Kernel Kernel::of(Family family, const std::map<std::string, double>& given) {
  Kernel kernel{family, describe(family).defaults};
  for (const auto& [name, value] : given) kernel.parameters[kernel.index_of(name)] = value;
  return kernel;
}

Index Kernel::index_of(std::string_view parameter) const {
  const auto names = parameter_names(family);
  const auto found = std::ranges::find(names, parameter);
  if (found == names.end()) reject("{} has no parameter '{}'.", name_of(family), parameter);
  return found - names.begin();
}

std::string Kernel::fault() const {
  const auto names = parameter_names(family);
  if (names.size() != parameters.size()) return fmt::format("it takes {} parameters", names.size());
  if (family == Family::sampled) return sampled_fault(*this);
  if (!lags.empty() || !values.empty()) return "only SampledKernel takes lags and values";
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!std::isfinite(parameters[i])) return fmt::format("{} must be finite", names[i]);
    if (names[i] != "lag" && parameters[i] <= 0)
      return fmt::format("{} must be positive", names[i]);
    if (names[i].ends_with("shape") && (parameters[i] < 1 || parameters[i] > kMaxShape))
      return fmt::format("{} must be between 1 and {}", names[i], kMaxShape);
  }
  if (family != Family::double_gamma) return {};
  if (parameters[2] * parameters[3] <= parameters[0] * parameters[1])
    return "the undershoot's mean must follow the peak's";
  return parameters[4] < 1 ? "" : "undershoot_ratio must be below 1";
}

Interval Kernel::support() const {
  const Curve curve(*this);
  return {lag() + curve.first().value, lag() + curve.last().value};
}

double Kernel::peak_delay() const {
  if (family == Family::identity || family == Family::gaussian) return lag();
  if (family == Family::gamma) return lag() + (parameters[0] - 1) * parameters[1];
  if (family == Family::sampled) return lags[std::ranges::max_element(values) - values.begin()];
  constexpr int kPoints = 512;
  const Curve curve(*this);
  Interval range{0, curve.last().value};
  for (int zoom = 0; zoom < 4; ++zoom) {
    const double step = (range[1] - range[0]) / kPoints;
    std::vector<double> heights;
    for (int i = 0; i <= kPoints; ++i) heights.push_back(curve.raw(range[0] + i * step).value);
    const double peak = range[0] + step * (std::ranges::max_element(heights) - heights.begin());
    range = {std::max(range[0], peak - step), std::min(range[1], peak + step)};
  }
  return lag() + (range[0] + range[1]) / 2;
}

std::vector<double> Kernel::evaluate(std::span<const double> at) const {
  if (family == Family::identity) reject("Identity is an impulse, and has no values to sample.");
  const Curve curve(*this);
  const Interval ends = support();
  const double root_energy = curve.root_energy().value;
  std::vector<double> heights;
  for (const double u : at)
    heights.push_back(u >= ends[0] && u <= ends[1] ? curve.raw(u - lag()).value / root_energy : 0);
  return heights;
}

}  // namespace assay::msrm
