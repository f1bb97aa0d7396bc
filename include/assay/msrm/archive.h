#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "assay/core/archive.h"
#include "assay/msrm/bayesian.h"

// Settings and models as JSON, with the keys named as the members are.
namespace assay::msrm {

// A key that is left out keeps its default, and an unknown one is refused.
Response parse_response(std::string_view json);
Settings parse_settings(std::string_view json);
Calibration parse_calibration(std::string_view json);

std::string to_json(const Response& response);
Archive to_archive(const Model& model);

namespace bayesian {

Prior parse_prior(std::string_view json);
Settings parse_settings(std::string_view json, const Arrays& arrays = {});
Archive to_archive(const Model& model);

}  // namespace bayesian

// An archive's JSON, with what earlier releases did not write.
std::string upgrade(std::string_view json);

std::variant<Model, bayesian::Model> from_archive(const Archive& archive);

}  // namespace assay::msrm
