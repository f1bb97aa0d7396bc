#include "msrm/regularized/latents.h"

namespace assay::msrm::regularized {

Groups connected_groups(const std::vector<std::string>& participants, const Affinity& affinity) {
  std::map<std::string, std::size_t> labels;
  Groups groups;
  for (const std::string& participant : participants) {
    if (labels.try_emplace(participant, groups.size()).second) {
      for (std::vector<std::string> open{participant}; !open.empty();) {
        const auto row = affinity.find(open.back());
        open.pop_back();
        if (row == affinity.end()) continue;
        for (const auto& [other, weight] : row->second) {
          if (weight > 0 && labels.try_emplace(other, groups.size()).second) open.push_back(other);
        }
      }
      groups.emplace_back();
    }
    groups[labels[participant]].push_back(participant);
  }
  return groups;
}

Index group_of(const Groups& groups, const std::string& participant) {
  for (Index g = 0; g < std::ssize(groups); ++g) {
    if (position(groups[g], participant) < std::ssize(groups[g])) return g;
  }
  reject("The participant '{}' was not fitted; calibrate them first.", participant);
}

LatentPrior::LatentPrior(const Settings& settings, const Groups& groups, Index runs)
    : ridge(settings.latent_ridge),
      roughness(settings.temporal_strength),
      shares(groups.size()),
      fixed(groups.size()) {
  const Index count = shares.size();
  for (Index g = 0; g < count; ++g) shares[g] = static_cast<double>(groups[g].size());
  unit = 1 / (shares.sum() * static_cast<double>(runs));
  shares *= unit;
  MatrixXd edges = MatrixXd::Zero(count, count);
  if (settings.latent_pooling == LatentPooling::population)
    edges.setConstant(1 / static_cast<double>(count));
  if (settings.latent_pooling == LatentPooling::neighborhood) {
    for (const auto& [one, row] : settings.affinity) {
      for (const auto& [other, weight] : row)
        edges(group_of(groups, one), group_of(groups, other)) = weight;
    }
  }
  laplacian = edges.rowwise().sum().asDiagonal();
  laplacian = settings.latent_strength * unit * (laplacian - edges);
}

void LatentPrior::center_on_extra_path(double strength) {
  const Index count = shares.size();
  shares.conservativeResize(count + 1);
  shares[count] = 0;
  fixed.push_back(true);
  laplacian.setIdentity(count + 1, count + 1);
  laplacian.row(count).setConstant(-1);
  laplacian.col(count).setConstant(-1);
  laplacian(count, count) = static_cast<double>(count);
  laplacian *= strength * unit;
}

double LatentPrior::penalty(const Grid& grid, const Matrices& paths) const {
  const Index steps = grid.count - 1;
  const auto mean_square = [&](const auto& z) {
    return (z.leftCols(steps).squaredNorm() + z.rightCols(steps).squaredNorm()) / 2 /
           static_cast<double>(steps);
  };
  double total = 0;
  for (Index p = 0; p < shares.size(); ++p) {
    const MatrixXd& z = paths[p];
    const double slopes = (z.rightCols(steps) - z.leftCols(steps)).squaredNorm() /
                          (grid.step * grid.step * static_cast<double>(steps));
    total += shares[p] * (ridge * mean_square(z) + roughness * slopes);
    for (Index q = 0; q < p; ++q) {
      if (laplacian(p, q) != 0) total -= laplacian(p, q) * mean_square(z - paths[q]);
    }
  }
  return total;
}

}  // namespace assay::msrm::regularized
