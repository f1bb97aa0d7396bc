#include "ssb/fit/branch_evidence.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr Index kFirstLookPixels = 200;
constexpr Index kSecondLookPixels = 2048;  // or half of a disk that has twice as many
constexpr double kFirstLookSigmas = 5;     // higher, since a second look is a second chance to err
constexpr double kGuessSigmas = 2;         // the most that the skewness of dense matter is worth

double signed_square(double sigmas) { return sigmas * std::abs(sigmas); }

// Two measures of one thing share noise, so only one of them may count.
double stronger_of(double a, double b) { return std::abs(a) >= std::abs(b) ? a : b; }

BranchEvidence look_at(const PreparedScan& prepared, const Model& model,
                       std::vector<Index> pixels) {
  const PhaseSignal signal(prepared, model, std::move(pixels));
  return {weigh_losses(prepared, model, signal), weigh_skewness(signal, prepared.calibration)};
}

}  // namespace

double BranchEvidence::absorption() const { return stronger_of(losses.amplitude, losses.total); }

double BranchEvidence::skewness() const { return stronger_of(skew.atoms, skew.particles); }

double BranchEvidence::score() const {
  const double sum =
      signed_square(absorption()) + signed_square(losses.dark_field) + signed_square(skewness());
  return std::copysign(std::sqrt(std::abs(sum)), sum);
}

bool BranchEvidence::conflicting() const {
  const double sign = favours_other() ? -1 : 1;
  return std::ranges::any_of(
      std::array{losses.amplitude, losses.total, losses.dark_field, skew.atoms, skew.particles},
      [&](double sigmas) { return sign * sigmas <= -kDissent; });
}

bool BranchEvidence::resolved() const {
  return std::abs(score()) >= kSignificant && !conflicting();
}

bool BranchEvidence::favours_other() const {
  // The losses hold for all matter, and so they overrule the shapes in the image.
  const double by_losses = signed_square(absorption()) + signed_square(losses.dark_field);
  if (std::abs(by_losses) >= square(kSignificant)) return by_losses < 0;
  return signed_square(score()) +
             signed_square(std::clamp(skew.grain, -kGuessSigmas, kGuessSigmas)) <
         0;
}

BranchEvidence weigh_branch(const PreparedScan& prepared, const Model& model) {
  const std::vector<Index> some = prepared.geometry.spread_pixels(kFirstLookPixels);
  const BranchEvidence first = look_at(prepared, model, some);
  const Index count = std::ssize(prepared.geometry.pixels.positions);
  if (std::ssize(some) == count ||
      (first.resolved() && std::abs(first.score()) >= kFirstLookSigmas)) {
    return first;
  }
  return look_at(prepared, model,
                 prepared.geometry.spread_pixels(std::max(kSecondLookPixels, count / 2)));
}

}  // namespace assay::ssb
