#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/plot.h"
#include "report/svg.h"

namespace assay::report {
namespace {

constexpr double kLinesLeft = 56;
constexpr double kLinesRight = 830;
constexpr double kLinesTop = 30;
constexpr double kLinesBottom = 250;
constexpr double kLinesHeight = 292;
constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kColors = 6;
constexpr double kLegendStep = (kLinesRight - kLinesLeft) / kColors;

struct LinearAxis {
  LinearAxis(const LinePlot& plot, std::vector<double> LinePlot::Line::*values, double from,
             double to)
      : first(from), last(to) {
    for (const LinePlot::Line& one : plot.lines) {
      for (const double value : one.*values) {
        if (!std::isfinite(value)) continue;
        low = std::min(low, value);
        high = std::max(high, value);
      }
    }
    if (low > high) low = high = 0;
    if (high - low <= 1e-9 * std::abs(low)) high = low + std::max(1.0, 1e-6 * std::abs(low));
  }

  [[nodiscard]] double place(double value) const {
    return std::lerp(first, last, (value - low) / (high - low));
  }

  double first;
  double last;
  double low = INFINITY;
  double high = -INFINITY;
};

std::string draw(const LinePlot::Line& one, const LinearAxis& x, const LinearAxis& y) {
  std::string path;
  bool joined = false;
  for (std::size_t i = 0; i < one.x.size(); i += one.x.size() / kMostPoints + 1) {
    if (std::isfinite(one.y[i]))
      path +=
          fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x.place(one.x[i]), y.place(one.y[i]));
    joined = std::isfinite(one.y[i]);
  }
  return fmt::format(R"(<path class="curve" d="{}"/>)", path);
}

}  // namespace

std::string to_svg(const LinePlot& plot) {
  const LinearAxis x(plot, &LinePlot::Line::x, kLinesLeft, kLinesRight);
  const LinearAxis y(plot, &LinePlot::Line::y, kLinesBottom, kLinesTop);
  std::string svg = open_svg(plot.y_label, kLinesRight + 10, kLinesHeight);
  for (const double tick : even_ticks(y.low, y.high)) {
    svg += line("grid", kLinesLeft, y.place(tick), kLinesRight, y.place(tick));
    svg += label(kLinesLeft - 8, y.place(tick) + 4, fmt::format("{:.4g}", tick),
                 R"(text-anchor="end")");
  }
  for (const double tick : even_ticks(x.low, x.high)) {
    svg += line("grid", x.place(tick), kLinesBottom, x.place(tick), kLinesBottom + 4);
    svg += label(x.place(tick), kLinesBottom + 18, fmt::format("{:.10g}", tick));
  }
  svg += label((kLinesLeft + kLinesRight) / 2, kLinesHeight - 4, plot.x_label);
  svg += upright_label((kLinesTop + kLinesBottom) / 2, plot.y_label);
  for (std::size_t i = 0; i < plot.lines.size(); ++i) {
    svg += fmt::format(R"(<g class="c{}">)", i % kColors) + draw(plot.lines[i], x, y);
    if (i < kColors)
      svg += label(kLinesLeft + kLegendStep * static_cast<double>(i), 14, plot.lines[i].name,
                   R"(class="note")");
    svg += "</g>\n";
  }
  return svg + "</svg>";
}

}  // namespace assay::report
