#include <fmt/format.h>

#include "assay/msrm/response.h"
#include "core/reject.h"
#include "core/text.h"

namespace assay::msrm {
namespace {

// The canonical double gamma of SPM, which peaks at 5 s. Its onset and its peak's width are
// learned.
Response bold() {
  return {.kernel = Kernel::of(Family::double_gamma),
          .fixed = {{"peak_shape", 6},
                    {"undershoot_shape", 16},
                    {"undershoot_scale", 1},
                    {"undershoot_ratio", 1.0 / 6}},
          .bounds = {{"peak_scale", {0.3, 2.5}}, {"lag", {-8, 8}}},
          .lag_prior = Normal{0, 3},
          .prior_reference = {{"peak_scale", 1}},
          .prior_strength = 10};
}

// Sweat begins 1 to 4 s after its cause, and follows a Bateman function.
Response skin_conductance() {
  return {.kernel = Kernel::of(Family::bateman, {{"lag", 1.5}}),
          .bounds = {{"rise", {0.2, 1.5}}, {"decay", {1.6, 10}}, {"lag", {0, 5}}},
          .lag_prior = Normal{1.5, 1},
          .prior_reference = {{"rise", 0.7}, {"decay", 3}},
          .prior_strength = 4};
}

// The Erlang function of Hoeks and Levelt (1993), with an exponent of 10.1 and a peak at 0.93 s.
Response pupil() {
  constexpr double kShape = 11.1;
  constexpr double kScale = 0.93 / (kShape - 1);
  return {.kernel = Kernel::of(Family::gamma, {{"shape", kShape}, {"scale", kScale}}),
          .fixed = {{"shape", kShape}},
          .bounds = {{"scale", {0.04, 0.25}}, {"lag", {-0.5, 1.5}}},
          .lag_prior = Normal{0, 0.3},
          .prior_reference = {{"scale", kScale}},
          .prior_strength = 10};
}

// People move a slider some seconds after what they rate.
Response rating() {
  return {.kernel = Kernel::of(Family::gaussian, {{"lag", 2}}),
          .bounds = {{"width", {0.2, 5}}, {"lag", {-2, 10}}},
          .lag_prior = Normal{2, 3},
          .prior_reference = {{"width", 1}},
          .prior_strength = 2};
}

}  // namespace

Response Response::preset(std::string_view name) {
  static const std::map<std::string, Response (*)()> kPresets{
      {"bold", bold}, {"pupil", pupil}, {"rating", rating}, {"skin_conductance", skin_conductance}};
  const auto found = kPresets.find(lower_case(name));
  if (found == kPresets.end())
    reject("There is no preset '{}'; choose from bold, pupil, rating and skin_conductance.", name);
  Response response = found->second();
  response.pooling = Pooling::shared;
  return response;
}

}  // namespace assay::msrm
