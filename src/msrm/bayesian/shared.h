#pragma once

#include <mutex>

#include "msrm/bayesian/objective.h"
#include "msrm/bayesian/settle.h"
#include "msrm/bayesian/translation.h"

namespace assay::msrm::bayesian {

// What the problems of one model have in common.
struct Problem::Frame {
  Frame(Settings settled, const Catalog& catalog)
      : settings(std::move(settled)),
        for_designs(settings),
        translation(make_layout(settings, catalog),
                    settings.learned ? settings.learned->preparations : Preparations()) {
    for_designs.learned.reset();
  }

  Settings settings;
  Settings for_designs;
  Translation translation;
};

struct Problem::Shared {
  Shared(std::shared_ptr<const Frame> common, Data given, const Domains& domains, Context& context)
      : frame(std::move(common)),
        translation(frame->translation),
        data(std::move(given)),
        design(frame->for_designs, translation.inner,
               prepare(data, translation.preparations, context), domains, context),
        objective(design) {}

  // Checks parameters that a caller gave, and returns those of the design.
  [[nodiscard]] VectorXd inward(std::span<const double> x) const {
    return translation.inward(checked_parameters(translation.outer, x));
  }

  // Surveys the data, unless that has been done. The mutex must be held.
  LagJudge& lag_judge(Context& context);

  const std::shared_ptr<const Frame> frame;
  const Translation& translation;
  const Data data;
  const Design design;
  std::mutex mutex;
  Objective objective;  // kept for its storage; this and the judge are under the mutex
  std::optional<LagJudge> judge;
};

// Keeps the random streams of one seed apart.
enum Purpose : Index { kStarts, kChains, kPaths };

}  // namespace assay::msrm::bayesian
