#include "ssb/fit/warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr std::string_view kRivalsFit = "Other optics fit the data about as well";
constexpr std::string_view kBranchIsOpen =
    "The data do not decide between this rotation and the one 180 degrees away";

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

std::vector<std::string> word_score(const Constraints& constraints, const Score& score) {
  if (!score.has_signal()) {
    return {fmt::format(
        "No signal was found {}(z = {:.1f}, and {:g} is needed), so the image may be only noise.",
        constraints.searching() ? "" : "with the given optics ", score.signal, kSignalThreshold)};
  }
  if (score.explains_too_little())
    return {word_poor_model(constraints, score.explained.value_or(0))};
  return {};
}

std::vector<std::string> word_scale(const Fit& fit, const Uncertainty& uncertainty,
                                    const Calibration& calibration) {
  const auto remedies = [&](double excess) {
    return fmt::format(
        "{}: either the step is {:.3g} angstroms and not {:.3g}, or the semiangle is {:.3g} mrad "
        "and not {:.3g}",
        excess > 0 ? "larger" : "smaller", (1 + excess) * calibration.scan_step_A,
        calibration.scan_step_A, (1 + excess) * calibration.semiangle_mrad,
        calibration.semiangle_mrad);
  };
  if (uncertainty.suspected_scale) {
    const auto [excess, error] = *uncertainty.suspected_scale;
    return {fmt::format(
        "The scan step and the semiangle may not fit the data, by which their product is {:.0f}%, "
        "give or take {:.1f}%, {}. The aberrations assume the given values.",
        100 * std::abs(excess), 100 * error, remedies(excess))};
  }
  if (std::abs(fit.scale_excess) <= kLargestScaleExcess) return {};
  return {fmt::format(
      "The scan step and the semiangle do not fit the data, by which their product is {:.0f}% {}. "
      "The aberrations assume the first; with the second, C10 would be {:.3g} nm.",
      100 * std::abs(fit.scale_excess), remedies(fit.scale_excess),
      fit.aberrations["C10_nm"] / square(1 + fit.scale_excess))};
}

std::vector<std::string> word_shape(const Fit& fit, Shape scan, bool shape_was_typed) {
  constexpr double kLargestShear = 0.1;
  constexpr double kExplainedIfThin = 0.9;
  const double shear = std::hypot(fit.scan_shear[0], fit.scan_shear[1]);
  if (shear > kLargestShear) {
    return {fmt::format(
        "The scan is sheared or stretched by {:.0f}%, which the aberrations allow for. That is "
        "more than drift usually does, so check the scan's shape and its two steps.",
        100 * shear)};
  }
  if (shape_was_typed && scan.rows != scan.columns &&
      fit.explained.value_or(1) < kExplainedIfThin) {
    return {
        fmt::format("The fit is poorer than a thin specimen's, so check that the scan has {} rows "
                    "of {} positions, and not the reverse.",
                    scan.rows, scan.columns)};
  }
  return {};
}

std::string word_rivals(const std::vector<Optics>& rivals) {
  std::vector<std::string> each;
  for (const Optics& rival : rivals) {
    each.push_back(
        fmt::format("a rotation of {:.1f} degrees{} with C10 = {:.1f} nm and C12 = {:.1f} nm",
                    rival.rotation_deg, rival.transposed ? ", transposed," : "",
                    rival.aberrations["C10_nm"], rival.aberrations["C12_nm"]));
  }
  return fmt::format("{}: {}. Settle it with --rotation and --transpose.", kRivalsFit,
                     fmt::join(each, "; or "));
}

std::string word_open_branch(std::string_view doubt) {
  return fmt::format(
      "{} ({}), so the signs of the phase and of C10 may both be wrong. Settle it with --rotation, "
      "or with a "
      "--defocus-range of one sign; --other-branch takes the other rotation.",
      kBranchIsOpen, doubt);
}

bool is_about_rivals(std::string_view warning) {
  return warning.starts_with(kRivalsFit) || warning.starts_with(kBranchIsOpen);
}

}  // namespace assay::ssb
