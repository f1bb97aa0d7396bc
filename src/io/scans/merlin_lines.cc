#include "io/scans/merlin_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::io::merlin {
namespace {

constexpr double kClockTick_s = 2e-6;
constexpr double kLeastScatters = 10;
constexpr double kLeastFlyback = 0.1;  // how much longer than the usual exposure

// The places of the values that are longer than the usual one by far more than its jitter.
std::vector<Index> find_long(const std::vector<double>& values, double least_share) {
  if (values.empty() || !std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
    return {};
  const double usual = median(values);
  std::vector<double> offsets = values;
  for (double& offset : offsets) offset = std::abs(offset - usual);
  const double margin =
      std::max({kLeastScatters * median(offsets), kClockTick_s, least_share * usual});
  std::vector<Index> places;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (values[i] > usual + margin) places.push_back(i);
  }
  return places;
}

}  // namespace

std::vector<std::string> Lines::warnings(Index frames) const {
  Index used = 0;
  for (const Line& line : lines) used += line.count;
  std::vector<std::string> found;
  if (used < frames) {
    found.push_back(fmt::format(
        "{} of the {} frames are flyback or spare, and are left out of the {} x {} scan.",
        frames - used, frames, lines.size(), columns));
  }
  if (const auto line = std::ranges::find_if(lines, [&](Line l) { return l.count < columns; });
      line != lines.end()) {
    found.push_back(fmt::format(
        "{} frames were never recorded, the first in row {}; short rows end in lost frames.",
        shape().size() - used, line - lines.begin()));
  }
  return found;
}

Lines Lines::cut_to(Index width) const {
  Lines cut{width, lines};
  for (Line& line : cut.lines) line.count = std::min(line.count, width);
  return cut;
}

std::optional<Lines> lines_with_spares(Shape scan, Index frames, Index most_spare) {
  const Index spare = frames - scan.size();
  for (const Index gaps : {scan.rows, scan.rows - 1}) {
    if (spare > 0 && gaps > 0 && spare % gaps == 0 && spare / gaps <= most_spare)
      return even_lines(scan, scan.columns + spare / gaps);
  }
  return std::nullopt;
}

Lines even_lines(Shape scan, Index stride) {
  Lines even{scan.columns, {}};
  for (Index row = 0; row < scan.rows; ++row) even.lines.push_back({row * stride, scan.columns});
  return even;
}

std::optional<Lines> lines_between_flybacks(std::span<const double> exposures) {
  const std::vector<Index> flybacks =
      find_long({exposures.begin(), exposures.end()}, kLeastFlyback);
  if (flybacks.size() < 2) return std::nullopt;
  Lines found;
  std::vector<double> lengths;
  for (std::size_t i = 1; i < flybacks.size(); ++i) {
    if (flybacks[i] == flybacks[i - 1] + 1) continue;
    found.lines.push_back({flybacks[i - 1] + 1, flybacks[i] - flybacks[i - 1] - 1});
    lengths.push_back(static_cast<double>(found.lines.back().count));
  }
  if (lengths.empty()) return std::nullopt;
  const double usual = median(lengths);
  if (usual < 2 || std::ranges::max(lengths) > usual) return std::nullopt;
  const Index columns = found.columns = static_cast<Index>(usual);

  // Beyond the outermost flybacks there may be a line, some spare frames, or both.
  const Index before = std::min(columns, flybacks.front());
  const Index after = std::min(columns, std::ssize(exposures) - 1 - flybacks.back());
  if (2 * before > columns)
    found.lines.insert(found.lines.begin(), {flybacks.front() - before, before});
  if (2 * after > columns) found.lines.push_back({flybacks.back() + 1, after});
  return found;
}

std::optional<Lines> lines_between_pauses(std::span<const double> starts) {
  constexpr double kDay_s = 86400;
  std::vector<double> intervals;
  for (std::size_t i = 1; i < starts.size(); ++i)
    intervals.push_back(std::remainder(starts[i] - starts[i - 1], kDay_s));
  const std::vector<Index> pauses = find_long(intervals, 0);
  if (pauses.empty()) return std::nullopt;
  const Shape scan{std::ssize(pauses) + 1, pauses.front() + 1};
  if (scan.columns < 2 || scan.size() != std::ssize(starts)) return std::nullopt;
  for (Index i = 0; i < std::ssize(pauses); ++i) {
    if (pauses[i] + 1 != (i + 1) * scan.columns) return std::nullopt;
  }
  return even_lines(scan, scan.columns);
}

}  // namespace assay::io::merlin
