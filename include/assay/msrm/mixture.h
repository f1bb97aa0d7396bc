#pragma once

#include <array>
#include <span>
#include <vector>

namespace assay::msrm {

// For each of many entries, an equal mixture of normals. Every result has one value for each entry,
// which is NaN wherever a component is. It views its components, and does not own them.
class Mixture {
 public:
  struct Component {
    std::span<const double> means;
    std::span<const double> variances;
  };

  explicit Mixture(std::vector<Component> components);

  [[nodiscard]] std::vector<double> mean() const;
  [[nodiscard]] std::vector<double> variance() const;
  [[nodiscard]] std::vector<double> standard_deviation() const;

  // The variance's two parts: the mean of the variances, and the variance of the means.
  [[nodiscard]] std::vector<double> within_variance() const;
  [[nodiscard]] std::vector<double> between_variance() const;

  [[nodiscard]] std::vector<double> quantile(double probability) const;
  // The lower and the upper ends of the central interval.
  [[nodiscard]] std::array<std::vector<double>, 2> interval(double probability) const;

  [[nodiscard]] std::vector<double> log_density(std::span<const double> values) const;

 private:
  // Of term(entry, mean, variance), over the components.
  template <typename Term>
  [[nodiscard]] std::vector<double> average(const Term& term) const;
  [[nodiscard]] std::size_t entries() const { return components_.front().means.size(); }

  std::vector<Component> components_;
};

}  // namespace assay::msrm
