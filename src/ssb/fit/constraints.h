#pragma once

#include <array>
#include <optional>

#include "ssb/stem.h"
#include "stem/optics/parameters.h"

namespace assay::ssb {

// How far one row of the table of parameters may move.
struct Hold {
  // A row of one number has only a magnitude.
  enum class Freedom { none, magnitude, azimuth, all };

  Freedom freedom;
  Vector2 direction;  // if that was given
  double magnitude;   // likewise
};

// What the user has fixed, and so which numbers a fit may move.
class Constraints {
 public:
  Constraints(const SearchOptions& options, const Units& units, double measured_blur_px = 0);

  // The given values and the blur, with zero for the rest.
  [[nodiscard]] const Model& given() const { return given_; }

  // The same without terms that lack their azimuth.
  [[nodiscard]] const Model& known() const { return known_; }

  [[nodiscard]] const SearchOptions& options() const { return options_; }
  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] bool searching() const { return options_.search != Search::none; }
  [[nodiscard]] int top_order() const;

  [[nodiscard]] bool is_given(Index index) const { return values_.at(index).has_value(); }
  [[nodiscard]] Hold hold(const Parameter& row, const Scope& scope = Scope::everything()) const;
  [[nodiscard]] bool holds(const Parameter& row, const Scope& scope = Scope::everything()) const {
    return hold(row, scope).freedom == Hold::Freedom::none;
  }

  // Whether the model 180 degrees away is allowed whenever a model is, and whether this one's is.
  [[nodiscard]] bool allows_other_branch() const;
  [[nodiscard]] bool allows_other_branch(const Model& model) const;

  // Whether a defocus coefficient is within `margin` of the range that was given.
  [[nodiscard]] bool admits(double defocus, double margin = 0) const;

  // In public units, with every given value exactly as it was given.
  [[nodiscard]] Optics report(const Model& model) const;

 private:
  // `optics`, with the given values in place of its own.
  [[nodiscard]] Optics overruled(const Optics& optics) const;

  SearchOptions options_;
  Units units_;
  std::array<std::optional<double>, kParameters> values_;  // in public units
  Model given_;
  Model known_;
};

}  // namespace assay::ssb
