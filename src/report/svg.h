#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <vector>

#include "report/text.h"

// What the plots are drawn with.
namespace assay::report {

inline std::string open_svg(std::string_view name, double width, double height) {
  return fmt::format(R"(<svg role="img" aria-label="{}" width="{:.0f}" height="{}">)",
                     escape_html(name), width, height);
}

inline std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                     x1, y1, x2, y2);
}

inline std::string label(double x, double y, std::string_view text,
                         std::string_view attributes = R"(text-anchor="middle")") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, attributes,
                     escape_html(text));
}

// Along the left edge.
inline std::string upright_label(double y, std::string_view text) {
  return label(-y, 14, text, R"svg(text-anchor="middle" transform="rotate(-90)")svg");
}

// Fewer than ten round numbers in the range.
inline std::vector<double> even_ticks(double low, double high) {
  const double rough = (high - low) / 9;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
  std::vector<double> values;
  for (auto i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i)
    values.push_back(static_cast<double>(i) * step);
  return values;
}

}  // namespace assay::report
