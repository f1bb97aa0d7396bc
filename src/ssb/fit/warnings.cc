#include "ssb/fit/warnings.h"

#include <fmt/core.h>

namespace assay::ssb {
namespace {

std::string word_poor_model(const Constraints& constraints, double explained) {
  const SearchOptions& options = constraints.options();
  const bool given = !constraints.searching() || options.rotation_deg || options.transposed ||
                     !options.aberrations.empty();
  return fmt::format(
      "The model explains only {:.0f}% of the signal, as with {}{}a thick specimen or a wrong "
      "calibration{}.",
      100 * explained, given ? "a wrong given value, " : "",
      options.search == Search::primary ? "higher aberrations, " : "",
      constraints.top_order() > 1 ? ", so only first-order aberrations are fitted" : "");
}

}  // namespace

std::vector<std::string> word_warnings(const Constraints& constraints, const Settled& settled,
                                       const std::vector<std::string>& of_branch,
                                       const Model& reported) {
  std::vector<std::string> warnings;
  if (settled.depth_dropped) {
    warnings.emplace_back(
        "The data show no depth to the specimen, and so no tilt; both are reported as zero.");
  }
  if (settled.trusted_order == 0) {
    warnings.push_back(fmt::format(
        "No signal was found {}(z = {:.1f}, and {:g} is needed), so the image may be only noise.",
        constraints.searching() ? "" : "with the given optics ", settled.signal, kSignalThreshold));
  }
  if (settled.halves_disagree) {
    warnings.push_back(fmt::format(
        "Two halves of the data disagree above order {}, so higher terms are reported as zero.",
        settled.trusted_order));
  }
  if (settled.trusted_order > 0 && settled.explains_too_little())
    warnings.push_back(word_poor_model(constraints, settled.explained.value_or(0)));
  warnings.insert(warnings.end(), of_branch.begin(), of_branch.end());
  if (!constraints.admits(reported.coefficients[0]))
    warnings.emplace_back("The best defocus lies outside the range that was given.");
  return warnings;
}

}  // namespace assay::ssb
