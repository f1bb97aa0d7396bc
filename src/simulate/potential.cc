#include "simulate/potential.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/memory.h"
#include "core/numbers.h"

namespace assay::simulate {
namespace {

constexpr double kBohrRadius = 0.529177;
constexpr double kThermalDisplacement = 0.08;  // rms along one axis
constexpr double kSliceSpacing = 2;
constexpr double kAtomReach = 2.5;
constexpr double kProfileStep = 0.005;

// The first Born amplitude of a Thomas-Fermi atom in Moliere's three-term form, in angstroms.
double scattering_factor(int number, double frequency) {
  const double screening = 0.8853 * kBohrRadius / std::cbrt(number);
  double sum = 0;
  for (const auto& [weight, decay] : {std::pair{0.35, 0.3}, {0.55, 1.2}, {0.10, 6.0}}) {
    sum += weight / (square(frequency) + square(decay / (2 * kPi * screening)));
  }
  return number / (2 * square(kPi) * kBohrRadius) * sum;
}

// One atom's phase shift against distance: the Hankel transform of its blurred amplitude.
std::vector<double> phase_profile(int number, const Microscope& microscope, double pixel) {
  constexpr int kSamples = 1000;
  const double blur = atom_blur(pixel);
  const double step = 0.8 / blur / kSamples;
  std::vector<double> profile(std::lround(kAtomReach / kProfileStep) + 1);
  for (int sample = 0; sample < kSamples; ++sample) {
    const double frequency = (sample + 0.5) * step;
    const double ring = microscope.lorentz_factor * microscope.wavelength *
                        scattering_factor(number, frequency) *
                        std::exp(-2 * square(kPi * blur * frequency)) * 2 * kPi * frequency * step;
    for (std::size_t i = 0; i < profile.size(); ++i) {
      profile[i] += ring * j0(2 * kPi * frequency * kProfileStep * static_cast<double>(i));
    }
  }
  const double tail = profile.back();
  for (double& value : profile) value -= tail;
  return profile;
}

void stamp(Image<float>& phase, const Eigen::Vector2d& center, const std::vector<double>& profile,
           double pixel, const Microscope& microscope) {
  const Eigen::Matrix2d to_specimen = microscope.make_round.inverse();
  const Index reach = std::lround(microscope.elongation * kAtomReach / pixel) + 1;
  const Index middle_row = std::lround(center[0]);
  const Index middle_column = std::lround(center[1]);
  for (Index row = middle_row - reach; row <= middle_row + reach; ++row) {
    for (Index column = middle_column - reach; column <= middle_column + reach; ++column) {
      const double distance =
          (to_specimen * (Eigen::Vector2<Index>(row, column).cast<double>() - center)).norm();
      const double position = distance * pixel / kProfileStep;
      const auto below = static_cast<std::size_t>(position);
      if (!phase.shape.contains(row, column) || below + 1 >= profile.size()) continue;
      phase(row, column) += static_cast<float>(
          std::lerp(profile[below], profile[below + 1], position - static_cast<double>(below)));
    }
  }
}

}  // namespace

double atom_blur(double pixel) { return std::max(kThermalDisplacement, 0.45 * pixel); }

Slices slice_specimen(Context& context, const Specimen& specimen, const Microscope& microscope,
                      double absorption, Index side, double pixel) {
  double reach = 0;
  std::map<int, std::vector<double>> profiles;
  for (const Atom& atom : specimen.atoms) {
    reach = std::max(reach, atom.depth);
    auto& profile = profiles[atom.element.number];
    if (profile.empty()) profile = phase_profile(atom.element.number, microscope, pixel);
  }
  const Index count = std::lround(2 * reach / kSliceSpacing) + 1;
  require_memory("the specimen's slices",
                 static_cast<double>(8 * count + 4 * Index{context.threads()}) *
                     square(static_cast<double>(side)),
                 context.memory_limit());

  Slices slices{std::vector<Image<std::complex<float>>>(count),
                count > 1 ? 2 * reach / static_cast<double>(count - 1) : 0};
  const Index middle = side / 2;
  context.for_each(count, [&](Index slice) {
    Image<float> phase({side, side});
    for (const Atom& atom : specimen.atoms) {
      if (count > 1 && std::lround((atom.depth + reach) / slices.spacing) != slice) continue;
      const Eigen::Vector2d offset =
          microscope.detector_to_scan.transpose() * atom.position / pixel;
      stamp(phase, offset.array() + static_cast<double>(middle), profiles.at(atom.element.number),
            pixel, microscope);
    }
    auto& transmission = slices.transmission[slice] = Image<std::complex<float>>(phase.shape);
    std::ranges::transform(phase.values, transmission.values.begin(), [&](float shift) {
      return std::polar(static_cast<float>(std::exp(-absorption * shift)), shift);
    });
  });
  return slices;
}

}  // namespace assay::simulate
