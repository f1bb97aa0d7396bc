#pragma once

#include <stdexcept>
#include <vector>

#include "msrm/regularized/loadings.h"

namespace assay::msrm::regularized {

// Ends one restart, and leaves the others running.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Groups = std::vector<std::vector<std::string>>;

Groups connected_groups(const std::vector<std::string>& participants, const Affinity& affinity);
Index group_of(const Groups& groups, const std::string& participant);

// `supported_domain`, or a refusal.
Interval require_support(const Model& model, const RunPaths& run, const std::string& participant);

// The penalty on the paths of one run, each factor by node.
struct LatentPrior {
  LatentPrior(const Settings& settings, const Groups& groups, Index runs);

  // Adds a fixed path, and ties every other to it and not to their own mean.
  void center_on_extra_path(double strength);

  [[nodiscard]] double penalty(const Grid& grid, const Matrices& paths) const;

  double ridge;
  double roughness;
  double unit;         // one participant's share of the penalty
  VectorXd shares;     // by path
  MatrixXd laplacian;  // couples the paths
  std::vector<bool> fixed;
};

// What one block says about a path.
struct Evidence {
  Index path;
  const Convolution& convolution;
  const Summary& summary;
};

// Replaces the paths that are not fixed by the best ones.
void solve_latents(const LatentPrior& prior, const Grid& grid,
                   const std::vector<Evidence>& evidence, Matrices& paths, Context& context);

// The squared norms of half the gradient and of the right-hand side.
std::array<double, 2> latent_residual(const LatentPrior& prior, const Grid& grid,
                                      const std::vector<Evidence>& evidence, const Matrices& paths,
                                      Context& context);

}  // namespace assay::msrm::regularized
