#pragma once

#include "assay/msrm/bayesian.h"
#include "msrm/algebra.h"
#include "msrm/catalog.h"

namespace assay::msrm::bayesian {

// Checks the settings against the data as well.
Layout make_layout(const Settings& settings, const Catalog& catalog);

// Those of every modality in the data, in order of first appearance.
Responses all_responses(const Settings& settings, const Catalog& catalog);

// The least that the quadrature of the responses allows, within their bounds.
double shortest_length_scale(const Settings& settings);

// The points in each panel of the quadrature, or 0 where the closed form serves.
Index quadrature_order(const Settings& settings);

inline Index modality_of(const Layout& layout, const std::string& name) {
  return position(layout.responses, name, &Responses::value_type::first);
}

inline double length_scale(const Settings& settings, const VectorXd& x) {
  return settings.length_scale_prior ? x[x.size() - 1] : settings.length_scale.value();
}

// Factor by feature.
inline Eigen::Map<MatrixXd> loadings_in(const Layout& layout, VectorXd& x) {
  return {x.data(), layout.factors, layout.features};
}
inline Eigen::Map<const MatrixXd> loadings_in(const Layout& layout, const VectorXd& x) {
  return {x.data(), layout.factors, layout.features};
}

// Refuses a vector of the wrong length, or one that is not finite.
VectorXd checked_parameters(const Layout& layout, std::span<const double> x);

}  // namespace assay::msrm::bayesian
