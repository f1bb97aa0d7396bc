// The units that files give their axes.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "assay/core/frames.h"

namespace assay {
namespace {

enum class Kind { unknown, length, frequency, angle };

// In angstroms, their inverse, or mrad.
struct Step {
  Kind kind = Kind::unknown;
  double size = 0;
};

Step interpret(const Axis& axis) {
  static const std::map<std::string, double> kLengths{
      {"pm", 0.01}, {"a", 1},         {"\u00c5", 1},    {"\u212b", 1},
      {"ang", 1},   {"angstrom", 1},  {"angstroms", 1}, {"nm", 10},
      {"um", 1e4},  {"\u00b5m", 1e4}, {"\u03bcm", 1e4}, {"m", 1e10}};
  std::string unit = axis.unit;
  std::erase_if(unit,
                [](char c) { return std::string_view("[]{}_ ^$").find(c) != std::string::npos; });
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  const double size = std::abs(axis.step);
  if (!std::isnormal(size)) return {};
  if (unit == "mrad" || unit == "rad") return {Kind::angle, unit == "rad" ? 1000 * size : size};
  const bool inverse = unit.starts_with("1/") || unit.ends_with("-1");
  if (inverse) unit.erase(unit.starts_with("1/") ? 0 : unit.size() - 2, 2);
  const auto found = kLengths.find(unit);
  if (found == kLengths.end()) return {};
  return inverse ? Step{Kind::frequency, size / found->second}
                 : Step{Kind::length, size * found->second};
}

bool on_detector(const Step& step) {
  return step.kind == Kind::frequency || step.kind == Kind::angle;
}

}  // namespace

bool detector_comes_first(std::span<const Axis> axes) {
  return axes.size() == 4 && on_detector(interpret(axes[0])) && !on_detector(interpret(axes[3]));
}

void FramesInfo::set_axes(std::span<const Axis> axes) {
  constexpr double kRounding = 1e-5;
  constexpr double kLeastDistortion = 0.01;
  if (axes.size() != 4) return;
  if (detector_comes_first(axes)) {
    warnings.emplace_back("By their units, the detector's axes come first and the scan's last.");
    return;
  }
  const Step down = interpret(axes[0]);
  const Step right = interpret(axes[1]);
  if (down.kind == Kind::length && right.kind == Kind::length) {
    scan_step_A = right.size;
    row_step_A =
        std::abs(down.size / right.size - 1) > kRounding ? std::optional(down.size) : std::nullopt;
  }
  const Step height = interpret(axes[2]);
  const Step width = interpret(axes[3]);
  if (!on_detector(width) || height.kind != width.kind) return;
  if (std::abs(height.size / width.size - 1) > kLeastDistortion) {
    warnings.emplace_back("The detector's pixels are recorded as not square, but are taken to be.");
    return;
  }
  (width.kind == Kind::angle ? detector_step_mrad : detector_step_inv_A) = width.size;
}

}  // namespace assay
