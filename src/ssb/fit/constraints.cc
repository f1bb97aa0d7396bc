#include "ssb/fit/constraints.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {

Constraints::Constraints(const SearchOptions& options, const Units& units)
    : options_(options), units_(units) {
  Optics optics{{}, options.rotation_deg.value_or(0), options.transposed.value_or(false)};
  for (const auto& [name, value] : options.aberrations) {
    values_[Aberrations::index_of(name)] = optics.aberrations[name] = value;
  }
  given_ = known_ = units.to_model(optics);
  for (const Term& term : kTerms) {
    if (freedom(term) == Freedom::azimuth) known_.coefficients.segment<2>(term.index).setZero();
  }
}

Constraints::Freedom Constraints::freedom(const Term& term, int order) const {
  const std::optional<double>& magnitude = values_[term.index];
  const bool azimuth_fixed = term.symmetry == 0 || values_[term.index + 1].has_value();
  if (magnitude) return azimuth_fixed || *magnitude == 0 ? Freedom::none : Freedom::azimuth;
  if (term.order > order) return Freedom::none;
  return azimuth_fixed ? Freedom::magnitude : Freedom::all;
}

Vector2 Constraints::given_direction(const Term& term) const {
  if (term.symmetry == 0) return {1, 0};
  const double angle = term.symmetry * kDegree * values_[term.index + 1].value_or(0);
  return {std::cos(angle), std::sin(angle)};
}

double Constraints::given_magnitude(const Term& term) const {
  return values_[term.index].value_or(0) * units_.radians_per_nm(term.order);
}

bool Constraints::allows_other_branch() const {
  return !options_.defocus_range_nm && allows_other_branch(known_);
}

bool Constraints::allows_other_branch(const Model& model) const {
  return !options_.rotation_deg && known_.other_branch().coefficients == known_.coefficients &&
         admits(-model.coefficients[0]);
}

bool Constraints::admits(double defocus, double margin) const {
  if (!options_.defocus_range_nm) return true;
  const auto [low, high] = *options_.defocus_range_nm;
  const double scale = units_.radians_per_nm(1);
  return -defocus >= low * scale - margin && -defocus <= high * scale + margin;
}

Eigen::VectorXd Constraints::parameters(const Model& model, int order) const {
  std::vector<double> free;
  for (const Term& term : kTerms) {
    const Vector2 pair(model.coefficients[term.index],
                       term.symmetry > 0 ? model.coefficients[term.index + 1] : 0);
    switch (freedom(term, order)) {
      case Freedom::all:
        free.insert(free.end(), {pair[0], pair[1]});
        break;
      case Freedom::magnitude:
        free.push_back(pair.dot(given_direction(term)));
        break;
      case Freedom::azimuth:
        free.push_back(
            std::atan2(pair[1] / given_magnitude(term), pair[0] / given_magnitude(term)));
        break;
      case Freedom::none:
        break;
    }
  }
  if (!options_.rotation_deg) free.push_back(model.rotation);
  if (model.depth != 0) free.insert(free.end(), {model.depth, model.tilt[0], model.tilt[1]});
  return Eigen::Map<Eigen::VectorXd>(free.data(), std::ssize(free));
}

Constraints::Point Constraints::apply(const Eigen::VectorXd& parameters, bool transposed,
                                      int order) const {
  Point point{given_, Eigen::MatrixXd::Zero(kParameters, parameters.size())};
  point.model.transposed = transposed;
  Index next = 0;
  for (const Term& term : kTerms) {
    const Index size = term.symmetry > 0 ? 2 : 1;
    auto pair = point.model.coefficients.segment(term.index, size);
    const auto slope = [&](Index count) {
      return point.jacobian.block(term.index, next, size, count);
    };
    switch (freedom(term, order)) {
      case Freedom::all:
        slope(2).setIdentity();
        pair = parameters.segment<2>(next);
        next += 2;
        break;
      case Freedom::magnitude:
        slope(1) = given_direction(term).head(size);
        pair = parameters[next++] * given_direction(term).head(size);
        break;
      case Freedom::azimuth:
        pair =
            given_magnitude(term) * Vector2(std::cos(parameters[next]), std::sin(parameters[next]));
        slope(1) = Vector2(-pair[1], pair[0]);
        ++next;
        break;
      case Freedom::none:
        break;
    }
  }
  if (!options_.rotation_deg) {
    point.model.rotation = parameters[next];
    point.jacobian(kRotation, next++) = 1;
  }
  if (next < parameters.size()) {
    point.model.depth = parameters[next];
    point.model.tilt = parameters.tail<2>();
    point.jacobian.bottomRightCorner<3, 3>().setIdentity();
  }
  return point;
}

Optics Constraints::report(const Model& model) const {
  Optics optics = units_.to_optics(model);
  optics.rotation_deg = options_.rotation_deg.value_or(optics.rotation_deg);
  auto& values = optics.aberrations.values;
  for (const Term& term : kTerms) {
    if (term.symmetry == 0) continue;
    const Vector2 pair = model.coefficients.segment<2>(term.index);
    if (freedom(term) == Freedom::magnitude && pair.dot(given_direction(term)) < 0)
      values[term.index] *= -1;
    if (freedom(term) == Freedom::azimuth && given_magnitude(term) < 0) {
      values[term.index + 1] = std::atan2(-pair[1], -pair[0]) / term.symmetry / kDegree;
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = values_[i].value_or(values[i]);
  return optics;
}

}  // namespace assay::ssb
