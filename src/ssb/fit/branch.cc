#include "ssb/fit/branch.h"

#include <fmt/format.h>

#include <cmath>

#include "core/context.h"
#include "ssb/budget.h"
#include "ssb/fit/branch_evidence.h"
#include "ssb/fit/warnings.h"
#include "ssb/image/factor.h"

namespace assay::ssb {
namespace {

// `sign` turns the evidence into that for the branch that was taken.
std::string describe_doubt(const BranchEvidence& evidence, double sign) {
  if (!evidence.conflicting()) {
    return fmt::format("z = {:.1f}, and {:g} is needed", std::abs(evidence.score()),
                       BranchEvidence::kSignificant);
  }
  const auto shown = [&](double sigmas) { return sigmas == 0 ? 0 : sign * sigmas; };
  const auto [amplitude, total, dark_field] = evidence.losses;
  return fmt::format(
      "the evidence disagrees: z = {:.1f} by the amplitude, {:.1f} by the total intensity, {:.1f} "
      "by the dark field, {:.1f} by fine skewness and {:.1f} by coarse skewness",
      shown(amplitude), shown(total), shown(dark_field), shown(evidence.skew.atoms),
      shown(evidence.skew.particles));
}

}  // namespace

Branch choose_branch(const PreparedScan& prepared, const Constraints& constraints,
                     const Model& model, const Score& score) {
  prepared.context.memory().leave_room(
      "the image", image_bytes(automatic_factor(prepared.calibration), Method::phase_of_mean,
                               prepared.geometry.scan, prepared.context.threads()));
  const Geometry geometry = prepared.geometry.strained(model);
  Model sharp = model.ideal();
  sharp.spread = model.spread;
  BranchEvidence evidence = weigh_branch(prepared.with(geometry), sharp);
  // Out of focus, channelling can put the dark field's peaks between the columns.
  if (score.explains_too_little()) evidence.losses.dark_field = evidence.losses.total = 0;
  const bool other = evidence.favours_other();
  if (constraints.options().search == Search::none || !constraints.allows_other_branch(model)) {
    Branch held{model, evidence.resolved() && !other, {}};
    if (evidence.resolved() && other) {
      held.warnings.emplace_back(
          "Atoms come out negative with the given values; the rotation may be 180 degrees away, "
          "with C10 of the other sign.");
    }
    return held;
  }
  Branch branch{other ? model.other_branch() : model, evidence.resolved(), {}};
  if (!branch.resolved)
    branch.warnings.push_back(word_open_branch(describe_doubt(evidence, other ? -1 : 1)));
  return branch;
}

}  // namespace assay::ssb
