// The units that files give their axes.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "assay/core/frames.h"
#include "core/numbers.h"
#include "core/text.h"

namespace assay {
namespace {

enum class Kind { unknown, none, length, frequency, angle };

// In angstroms, their inverse, or mrad.
struct Step {
  Kind kind = Kind::none;
  double size = 0;
};

// In lower case and ASCII, without the marks of TeX, EMD and pint.
std::string plain_spelling(std::string_view spelled) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 24> kReplacements{
      {{"\\mathring", ""}, {"\\mathrm", ""}, {"\\textrm", ""},   {"\\text", ""},  {"\\rm", ""},
       {"\\aa", "a"},      {"\\mu", "u"},    {"\u00c5", "a"},    {"\u212b", "a"}, {"\u00e5", "a"},
       {"\u030a", ""},     {"\u00f6", "o"},  {"\u00b5", "u"},    {"\u03bc", "u"}, {"\u207b", "-"},
       {"\u2212", "-"},    {"\u00b9", "1"},  {"metre", "meter"}, {"meter", "m"},  {"radian", "rad"},
       {"pico", "p"},      {"nano", "n"},    {"micro", "u"},     {"milli", "m"}}};
  std::string unit = lower_case(spelled);
  std::erase_if(
      unit, [](char c) { return std::string_view("[]{}()<>_ ^$*.").find(c) != std::string::npos; });
  if (unit.starts_with("micron")) return "um";
  for (const auto& [from, to] : kReplacements) {
    if (const std::size_t at = unit.find(from); at != std::string::npos)
      unit.replace(at, from.size(), to);
  }
  for (const std::string_view per_pixel : {"/pixel", "/pix", "/px"}) {
    if (unit.ends_with(per_pixel)) unit.resize(unit.size() - per_pixel.size());
  }
  return unit;
}

// Strips what makes a unit the inverse of another. pyxem's "k_" is a frequency too.
bool take_inverse(std::string& unit) {
  if (unit.ends_with("-1")) {
    unit.resize(unit.size() - 2);
    if (unit == "knm" || unit == "ka") unit.erase(0, 1);
    return true;
  }
  for (const std::string_view start : {"1/", "/", "inverse", "inv", "reciprocal", "per"}) {
    if (!unit.starts_with(start)) continue;
    unit.erase(0, start.size());
    return true;
  }
  return false;
}

Step interpret(const Axis& axis) {
  static const std::map<std::string, Step> kUnits{{"pm", {Kind::length, 0.01}},
                                                  {"a", {Kind::length, 1}},
                                                  {"ang", {Kind::length, 1}},
                                                  {"angstrom", {Kind::length, 1}},
                                                  {"angstroem", {Kind::length, 1}},
                                                  {"nm", {Kind::length, 10}},
                                                  {"um", {Kind::length, 1e4}},
                                                  {"mm", {Kind::length, 1e7}},
                                                  {"m", {Kind::length, 1e10}},
                                                  {"urad", {Kind::angle, 1e-3}},
                                                  {"mrad", {Kind::angle, 1}},
                                                  {"rad", {Kind::angle, 1e3}},
                                                  {"2thrad", {Kind::angle, 1e3}},
                                                  {"deg", {Kind::angle, 1e3 * kPi / 180}},
                                                  {"degree", {Kind::angle, 1e3 * kPi / 180}},
                                                  {"\u00b0", {Kind::angle, 1e3 * kPi / 180}},
                                                  {"2thdeg", {Kind::angle, 1e3 * kPi / 180}},
                                                  {"", {}},
                                                  {"1", {}},
                                                  {"px", {}},
                                                  {"pix", {}},
                                                  {"pixel", {}},
                                                  {"none", {}},
                                                  {"undefined", {}},
                                                  {"unknown", {}},
                                                  {"index", {}},
                                                  {"au", {}},
                                                  {"dimensionless", {}}};
  const double size = std::abs(axis.step);
  if (!std::isnormal(size)) return {};
  std::string unit = plain_spelling(axis.unit);
  const bool inverse = take_inverse(unit);
  if (unit.size() > 2 && unit.ends_with('s') && !kUnits.contains(unit)) unit.pop_back();
  const auto found = kUnits.find(unit);
  if (found == kUnits.end() || (inverse && found->second.kind == Kind::angle))
    return {Kind::unknown};
  const auto [kind, scale] = found->second;
  return inverse && kind == Kind::length ? Step{Kind::frequency, size / scale}
                                         : Step{kind, size * scale};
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
  if (axes.size() < 3 || axes.size() > 4) return;
  for (const Axis& axis : axes.last(axes.size() == 4 ? 4 : 2)) {
    const std::string warning = fmt::format(
        "The unit '{:.40}' is not understood, so the step recorded in it is not used.", axis.unit);
    if (interpret(axis).kind == Kind::unknown && std::ranges::count(warnings, warning) == 0)
      warnings.push_back(warning);
  }
  const Step down = interpret(axes[0]);
  const Step right = interpret(axes[1]);
  if (axes.size() == 4 && down.kind == Kind::length && right.kind == Kind::length) {
    scan_step_A = right.size;
    row_step_A =
        std::abs(down.size / right.size - 1) > kRounding ? std::optional(down.size) : std::nullopt;
  }
  const Step height = interpret(axes[axes.size() - 2]);
  const Step width = interpret(axes.back());
  if (!on_detector(width) || height.kind != width.kind) return;
  axes_are_known = true;
  // Oblong pixels make the disk oval, which is measured.
  (width.kind == Kind::angle ? detector_step_mrad : detector_step_inv_A) =
      std::sqrt(height.size * width.size);
}

}  // namespace assay
