#pragma once

#include <array>
#include <vector>

#include "assay/msrm/response.h"
#include "msrm/algebra.h"
#include "msrm/jet.h"
#include "msrm/special.h"

namespace assay::msrm::bayesian {

// Of a time, from a sample of the filtered path.
enum class Side { after, before };

// The covariance between filtered copies of one Matérn-3/2 path with rate λ. The modality after
// the last is the path itself.
class Covariance {
 public:
  // With an empty rule, every kernel must be Identity or Gaussian.
  Covariance(std::vector<Kernel> kernels, double length_scale, const Rule& rule);

  [[nodiscard]] Index modalities() const { return std::ssize(filters_); }
  [[nodiscard]] double area(Index m) const { return filters_[m].area.value; }

  // The lags outside which the response counts as zero.
  [[nodiscard]] Interval reach(Index m) const { return filters_[m].reach; }

  // Of modality m at a time `gap` after modality q.
  [[nodiscard]] double at(Index m, Index q, double gap) const;

  // The response's integrals of exp(-λd) and λd exp(-λd), with d measured to a time out of its
  // reach. Two samples that do not overlap depend on each other through these alone.
  [[nodiscard]] std::array<double, 2> tail(Index m, Side side, double distance) const;

  // Collects weighted sums of the derivatives of `at` and `tail`.
  class Slopes {
   public:
    explicit Slopes(const Covariance& covariance);

    void add(Index m, Index q, double gap, double weight);
    void add_tail(Index m, Side side, double distance, std::array<double, 2> weights);

    // A column for each modality. The rate's row is to be summed.
    [[nodiscard]] MatrixXd total() const;

   private:
    const Covariance& covariance_;
    MatrixXd direct_;
    Matrices by_point_;  // by each quadrature point's weight and lag
  };

 private:
  struct Filter {
    Jet width;
    Jet lag;
    Jet area = 1;
    Interval reach = {};
    std::array<std::array<Jet, 2>, 2> edges = {};  // `tail` where the reach ends, by side

    std::vector<Jet> weights = {};
    std::vector<Jet> lags = {};
    double center = 0;
    // A column for each point, and one more: its lag from the centre, exp(λ lag) and its inverse,
    // then the two moments of the points before it, and the two of the rest.
    Eigen::Matrix<double, 7, Eigen::Dynamic> table = {};
  };

  [[nodiscard]] Filter closed_form(const Kernel& kernel) const;
  [[nodiscard]] Filter quadrature(const Kernel& kernel, const Rule& rule) const;

  // Gives visit(point, value, slope) the covariance of q with the path at each of m's points.
  template <typename Visit>
  void sweep(Index m, Index q, double gap, const Visit& visit) const;

  double rate_;
  bool closed_;
  std::vector<Filter> filters_;
};

}  // namespace assay::msrm::bayesian
