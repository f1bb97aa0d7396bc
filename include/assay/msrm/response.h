#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "assay/msrm/lags.h"

namespace assay::msrm {

enum class Family { identity, gaussian, gamma, double_gamma, bateman, sampled };

// "Identity", "Gaussian", "Gamma", "DoubleGamma", "BatemanSCR" and "SampledKernel".
std::string_view name_of(Family family);
Family parse_family(std::string_view name);

// In the order of Kernel::parameters. Where there is a lag, it comes last.
std::span<const std::string_view> parameter_names(Family family);

// A modality sees the latent path convolved with this. It has unit energy, and a positive lag is a
// delay.
struct Kernel {
  Family family = Family::identity;
  std::vector<double> parameters = {};
  std::vector<double> lags = {};  // these two for Family::sampled alone
  std::vector<double> values = {};

  // The family's defaults, but for those in `given`.
  static Kernel of(Family family, const std::map<std::string, double>& given = {});

  [[nodiscard]] Index index_of(std::string_view parameter) const;
  [[nodiscard]] double lag() const { return parameters.empty() ? 0 : parameters.back(); }
  [[nodiscard]] Interval support() const;
  [[nodiscard]] double peak_delay() const;
  [[nodiscard]] std::vector<double> evaluate(std::span<const double> at) const;

  // Why the kernel is invalid, or nothing.
  [[nodiscard]] std::string fault() const;
};

enum class Pooling { shared, partial, none };

struct Normal {
  double mean = 0;
  double sd = 1;
};

// A kernel, and how much of it is learned.
struct Response {
  Kernel kernel = {};
  Pooling pooling = Pooling::partial;
  bool estimate = true;
  std::map<std::string, double> fixed = {};
  std::map<std::string, Interval> bounds = {};
  double pooling_strength = 1;
  std::optional<Normal> lag_prior = {};
  std::map<std::string, double> prior_reference = {};
  double prior_strength = 0;

  // For "bold", "skin_conductance", "pupil" or "rating": a kernel with its bounds and priors.
  static Response preset(std::string_view name);

  [[nodiscard]] Kernel initial_kernel() const;
  [[nodiscard]] std::vector<Index> free_parameters() const;
  [[nodiscard]] std::vector<Interval> parameter_bounds() const;
  // Holds the support of every kernel within the bounds.
  [[nodiscard]] Interval support_envelope() const;
};

void validate(const Response& response);

// By modality.
using Responses = std::vector<std::pair<std::string, Response>>;

// Whether rows whose response reaches outside their run are scored.
enum class Edges { exclude, include };

}  // namespace assay::msrm
