#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace assay::report {

enum class Tone { plain, good, bad };

// Ratios on a logarithmic axis, one column for each label.
struct RatioPlot {
  using Range = std::array<double, 2>;

  struct Column {
    std::string label;
    std::string note;
    Tone tone = Tone::plain;
    std::optional<double> value = {};  // without one, only the label and the note are drawn
    Range interval = {};
    std::vector<double> samples = {};  // those beyond the axis are left out
    std::vector<Range> bands = {};     // darker where they overlap
  };

  std::string x_label;
  std::string y_label;
  std::string caption;
  std::vector<Column> columns = {};
};

struct LinePlot {
  struct Line {
    std::string name;
    std::vector<double> x;
    std::vector<double> y;  // a NaN breaks the line
  };

  std::string x_label;
  std::string y_label;
  std::string caption;
  std::vector<Line> lines = {};
};

// Their colours come from the page's style sheet.
std::string to_svg(const RatioPlot& plot);
std::string to_svg(const LinePlot& plot);

}  // namespace assay::report
