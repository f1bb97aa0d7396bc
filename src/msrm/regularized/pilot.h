#pragma once

#include <optional>
#include <vector>

#include "msrm/regularized/alternation.h"
#include "msrm/survey/lag_judge.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm::regularized {

// Prepared data, with what a design needs of them.
struct Material {
  // The scalings are for the pairs that have no preparation.
  Material(Catalog prepared, std::vector<Scaling> given, Preparations preparations);
  // With the data's own scalings.
  static Material of(const Data& data, Preparations preparations, Context& context);

  // With a grid over each run's own span, unless `grids` are given.
  [[nodiscard]] Design design(const Settings& settings, Context& context,
                              std::vector<Grid> grids = {}) const;

  Catalog catalog;
  std::vector<Scaling> scalings;
};

struct Outcome {
  Restart record;
  Alternation state;
};

Outcome run_restart(const Setup& setup, const Coordinates& coordinates, Restart record,
                    bool spectral, LongTask& task);

// Each modality's kernel: the group's, or where there is none, that of its middle participant.
Kernels typical_kernels(const Design& design, const Coordinates& coordinates,
                        const std::vector<Kernel>& kernels);

// The responses of the modalities that have data.
Responses observed_responses(const Settings& settings, const Catalog& catalog);

// Fits from each likely lag, and widens the bounds that were left open while the best ends at one.
// The model's responses then start there. Returns where each fit ended.
std::vector<Optimum> settle_responses(Model& model, const Material& material, LagJudge& judge,
                                      const Execution& execution, Context& context);

}  // namespace assay::msrm::regularized
