#pragma once

#include <map>
#include <optional>
#include <vector>

#include "msrm/regularized/design.h"

namespace assay::msrm::regularized {

// The free response parameters as one vector: lags as they are, and the logarithms of the rest.
class Coordinates {
 public:
  using GroupKernels = std::map<std::string, Kernel>;

  // With `frozen`, shared responses stay as they are there and partial ones are drawn towards it.
  Coordinates(const Settings& settings, const Design& design, const GroupKernels* frozen = nullptr);

  // By pair. Nothing where a kernel or a group's mean kernel is invalid.
  [[nodiscard]] std::optional<std::vector<Kernel>> kernels(const VectorXd& x) const;
  [[nodiscard]] GroupKernels group_kernels(const std::vector<Kernel>& kernels) const;
  [[nodiscard]] bool learns(Index pair) const { return !slots_[pair].empty(); }

  // These two add to a gradient by the coordinates.
  double penalty(const std::vector<Kernel>& kernels, VectorXd& gradient) const;
  void add_slopes(Index pair, const Kernel& kernel, const Jet::Slopes& slopes,
                  VectorXd& gradient) const;

  VectorXd start;
  VectorXd lower;
  VectorXd upper;

 private:
  struct Modality {
    std::string name;
    Response response;
    std::vector<Index> pairs;
    double scale;      // of the penalty on the group
    double own_scale;  // of each participant's
    std::optional<VectorXd> center;
  };
  struct Slot {
    Index parameter;
    Index coordinate;
  };

  std::vector<Kernel> initial_;
  std::vector<std::vector<Slot>> slots_;  // by pair
  std::vector<Modality> modalities_;
};

}  // namespace assay::msrm::regularized
