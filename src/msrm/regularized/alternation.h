#pragma once

#include <vector>

#include "core/long_tasks.h"
#include "msrm/regularized/coordinates.h"
#include "msrm/regularized/latents.h"

namespace assay::msrm::regularized {

// What stays the same throughout a fit.
struct Setup {
  Setup(const Model& model, const Design& data)
      : settings(model.settings),
        design(data),
        groups(model.groups()),
        prior(settings, groups, std::ssize(data.grids)) {}

  const Settings& settings;
  const Design& design;
  Groups groups;
  LatentPrior prior;
};

// Loadings, kernels and paths, each of which can be made the best for the other two. Steps follow
// multimodalsrm's order, because fits stop well short of the optimum and so depend on the way.
class Alternation {
 public:
  // The loadings and paths start at zero.
  Alternation(const Setup& setup, std::vector<Kernel> kernels, Context& context);

  void set_loadings(Matrices given);
  // False, changing nothing, where the data's rank is too low.
  bool start_spectrally();
  void update_loadings();
  void update_paths();

  // Iterates to the stopping rule, and fills in all of `record` but its origin.
  void converge(const Coordinates& coordinates, bool balance, LongTask& task, Restart& record);

  [[nodiscard]] Terms terms(const Coordinates& coordinates) const;
  // By pair: the mean square of the residuals.
  [[nodiscard]] VectorXd noises() const;
  [[nodiscard]] std::vector<RunPaths> report() const;

  std::vector<Kernel> kernels;
  Matrices loadings;
  std::vector<Matrices> paths;  // by run

 private:
  void set_kernels(std::vector<Kernel> given);
  [[nodiscard]] const MatrixXd& path_of(Index block) const;
  [[nodiscard]] Matrices signals() const;
  [[nodiscard]] VectorXd misfits() const;  // by block
  [[nodiscard]] std::vector<Evidence> evidence(Index run) const;
  [[nodiscard]] double kernel_objective(const Coordinates& coordinates, const VectorXd& x,
                                        VectorXd& gradient) const;
  bool update_kernels(const Coordinates& coordinates, VectorXd& x);
  bool update_kernels_with_paths(const Coordinates& coordinates, VectorXd& x);
  void balance_scale(const Terms& terms);
  void extrapolate(const Coordinates& coordinates, const VectorXd& step, VectorXd& x);
  void assess(const Coordinates& coordinates, const VectorXd& x, Restart& record) const;

  const Setup* setup_;
  Context* context_;
  VectorXd ridges_;                // by pair
  std::vector<Index> path_index_;  // by block
  std::vector<Convolution> convolutions_;
  std::vector<Summary> summaries_;
};

}  // namespace assay::msrm::regularized
