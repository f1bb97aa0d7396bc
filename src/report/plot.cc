#include "report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/svg.h"

namespace assay::report {
namespace {

constexpr double kLeft = 72;
constexpr double kTop = 28;
constexpr double kBottom = 320;
constexpr double kHeight = 366;
constexpr double kLeastWidth = 840;
constexpr double kLeastColumn = 84;
constexpr std::size_t kMostSamples = 200;

class LogAxis {
 public:
  explicit LogAxis(const RatioPlot& plot) {
    for (const auto& column : plot.columns) {
      if (!column.value) continue;
      include(column.interval);
      // A band may reach zero, which this axis cannot.
      for (const auto& band : column.bands) include({1 / band[1], band[1]});
    }
    const double margin = std::pow(high_ / low_, 0.15);
    low_ /= margin;
    high_ *= margin;
  }

  [[nodiscard]] bool holds(double value) const { return value >= low_ && value <= high_; }

  [[nodiscard]] double y(double value) const {
    const double share = std::log(std::clamp(value, low_, high_) / low_) / std::log(high_ / low_);
    return kBottom - share * (kBottom - kTop);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    if (high_ / low_ < 6) {
      values = even_ticks(low_, high_);
    } else {
      for (int power = static_cast<int>(std::log10(low_)) - 1; power <= std::log10(high_);
           ++power) {
        for (const int digit : {1, 2, 5}) {
          if (digit == 1 || high_ / low_ < 1e4) values.push_back(digit * std::pow(10, power));
        }
      }
    }
    std::erase_if(values, [&](double value) { return !holds(value); });
    return values;
  }

 private:
  void include(RatioPlot::Range range) {
    for (const double value : range) {
      if (!(value > 1e-30 && value < 1e30)) continue;
      low_ = std::min(low_, value);
      high_ = std::max(high_, value);
    }
  }

  double low_ = 0.97;
  double high_ = 1.03;
};

std::string dot(std::string_view style, double x, double y, double radius) {
  return fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"/>)", style, x, y, radius);
}

std::string draw(const RatioPlot::Column& column, const LogAxis& axis, double left, double width) {
  constexpr std::array kTones{"plain", "good", "bad"};
  const double x = left + width / 2;
  std::string svg = fmt::format(R"(<g class="{}">)", kTones.at(static_cast<int>(column.tone)));
  svg += label(x, kBottom + 18, column.label);
  svg += label(x, kTop - 10, column.note, R"(class="note" text-anchor="middle")");
  if (!column.value) return svg + "</g>\n";
  for (const auto& [low, high] : column.bands) {
    svg +=
        fmt::format(R"(<rect class="band" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                    left + 2, axis.y(high), width - 4, axis.y(low) - axis.y(high));
  }
  const std::size_t count = std::min(column.samples.size(), kMostSamples);
  for (std::size_t i = 0; i < count; ++i) {
    const double along = static_cast<double>(i) / static_cast<double>(count);
    const double value = column.samples[i * column.samples.size() / count];
    if (axis.holds(value)) svg += dot("sample", x + 12 + 24 * along, axis.y(value), 2);
  }
  svg += line("mark", x, axis.y(column.interval[0]), x, axis.y(column.interval[1]));
  for (const double end : column.interval)
    svg += line("mark", x - 6, axis.y(end), x + 6, axis.y(end));
  return svg + dot("mark", x, axis.y(*column.value), 3) + "</g>\n";
}

}  // namespace

std::string to_svg(const RatioPlot& plot) {
  const LogAxis axis(plot);
  const auto count = static_cast<double>(std::max<std::size_t>(plot.columns.size(), 1));
  const double width = std::max(kLeastWidth / count, kLeastColumn);
  const double right = kLeft + count * width;
  std::string svg = open_svg(plot.y_label, right, kHeight);
  for (const double tick : axis.ticks()) {
    svg += line("grid", kLeft, axis.y(tick), right, axis.y(tick));
    svg += label(kLeft - 8, axis.y(tick) + 4, fmt::format("{:.4g}", tick), R"(text-anchor="end")");
  }
  svg += line("unity", kLeft, axis.y(1), right, axis.y(1));
  svg += label((kLeft + right) / 2, kHeight - 6, plot.x_label);
  svg += upright_label((kTop + kBottom) / 2, plot.y_label);
  for (std::size_t i = 0; i < plot.columns.size(); ++i)
    svg += draw(plot.columns[i], axis, kLeft + static_cast<double>(i) * width, width);
  return svg + "</svg>";
}

}  // namespace assay::report
