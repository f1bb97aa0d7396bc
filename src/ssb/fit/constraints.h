#pragma once

#include <optional>
#include <vector>

#include "ssb/stem.h"
#include "stem/optics/model.h"

namespace assay::ssb {

// What the user has fixed, and so which numbers a fit may move.
class Constraints {
 public:
  Constraints(const SearchOptions& options, const Units& units);

  // The given values, with zero for the rest.
  [[nodiscard]] const Model& given() const { return given_; }

  // The same without terms that lack their azimuth.
  [[nodiscard]] const Model& known() const { return known_; }

  [[nodiscard]] const SearchOptions& options() const { return options_; }
  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] bool holds(const Term& term, int order = kHighestOrder) const {
    return freedom(term, order) == Freedom::none;
  }

  // Whether the model 180 degrees away is allowed whenever a model is, and whether this one's is.
  [[nodiscard]] bool allows_other_branch() const;
  [[nodiscard]] bool allows_other_branch(const Model& model) const;

  // Whether a defocus coefficient is within `margin` of the range that was given.
  [[nodiscard]] bool admits(double defocus, double margin = 0) const;

  // The numbers that a fit through `order` moves, as they stand in `model`. The depth and tilt
  // are among them unless it is thin.
  [[nodiscard]] Eigen::VectorXd parameters(const Model& model, int order) const;

  struct Point {
    Model model;
    Eigen::Matrix<double, kParameters, Eigen::Dynamic> jacobian;
  };
  [[nodiscard]] Point apply(const Eigen::VectorXd& parameters, bool transposed, int order) const;

  // In public units, with every given value exactly as it was given.
  [[nodiscard]] Optics report(const Model& model) const;

 private:
  enum class Freedom { none, magnitude, azimuth, all };

  [[nodiscard]] Freedom freedom(const Term& term, int order = kHighestOrder) const;
  [[nodiscard]] Vector2 given_direction(const Term& term) const;
  [[nodiscard]] double given_magnitude(const Term& term) const;

  SearchOptions options_;
  Units units_;
  std::array<std::optional<double>, kCoefficients> values_;
  Model given_;
  Model known_;
};

}  // namespace assay::ssb
