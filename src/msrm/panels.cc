#include "msrm/panels.h"

#include <map>
#include <numeric>

#include "core/memory.h"

namespace assay::msrm {
namespace {

constexpr Index kPanelValues = Index{1} << 16;
constexpr Index kPanelValuesOnGpu = Index{1} << 26;
constexpr Index kLeastPanelFeatures = 32;

using Rows = std::vector<Index>;

// The features of a pair, grouped by which of the partly observed rows they have.
std::map<std::vector<bool>, Rows> group_features(const Catalog& catalog, const Catalog::Pair& pair,
                                                 const std::vector<Rows>& scored) {
  std::vector<std::vector<bool>> signatures(pair.features);
  for (const Index index : pair.streams) {
    const Catalog::Entry& entry = catalog.entries[index];
    for (const Index row : scored[index]) {
      if (entry.counts[row] == pair.features) continue;
      for (Index f = 0; f < pair.features; ++f)
        signatures[f].push_back(entry.stream.observed(row, f));
    }
  }
  std::map<std::vector<bool>, Rows> groups;
  for (Index f = 0; f < pair.features; ++f) groups[std::move(signatures[f])].push_back(f);
  return groups;
}

MatrixXd transpose(const Stream& stream, const Rows& scored, const Rows& rows, const Rows& features,
                   const Scaling& scaling) {
  constexpr Index kLine = 8;
  MatrixXd values(rows.size(), features.size());
  for (Index first = 0; first < values.rows(); first += kLine) {
    const Index count = std::min(kLine, values.rows() - first);
    std::array<const double*, kLine> sources{};
    for (Index i = 0; i < count; ++i)
      sources[i] = &stream.values[scored[rows[first + i]] * stream.features];
    for (Index j = 0; j < values.cols(); ++j) {
      const Index f = features[j];
      const double mean = scaling.mean[f];
      const double gain = 1 / scaling.scale[f];
      for (Index i = 0; i < count; ++i) values(first + i, j) = (sources[i][f] - mean) * gain;
    }
  }
  return values;
}

}  // namespace

MatrixXd Panels::Segment::times(cpu::In b, const Context& context) const {
  return context.uses_gpu() ? on_gpu.product(context.gpu(), values, false, b)
                            : cpu::product(values, b);
}

MatrixXd Panels::Segment::transposed_times(cpu::In b, const Context& context) const {
  return context.uses_gpu() ? on_gpu.product(context.gpu(), values, true, b)
                            : cpu::inner_products(values, b);
}

double Panels::Segment::residual_moments(cpu::In design, cpu::In coefficients,
                                         const cpu::Out& moments, const Context& context) const {
  if (!context.uses_gpu()) return cpu::residual_moments(values, design, coefficients, moments);
  return on_gpu.residual_moments(context.gpu(), values, design, coefficients, moments);
}

Panels::Panels(const Catalog& catalog, const std::vector<Rows>& scored,
               const std::vector<Scaling>& scalings, Context& context) {
  std::map<std::pair<Index, Rows>, Index> known;
  double total = 0;
  for (Index p = 0; p < std::ssize(catalog.pairs); ++p) {
    for (const auto& [signature, features] : group_features(catalog, catalog.pairs[p], scored)) {
      Rows segments;  // their patterns
      Index length = 0;
      for (const Index stream : catalog.pairs[p].streams) {
        Rows rows;
        for (Index i = 0; i < std::ssize(scored[stream]); ++i) {
          if (catalog.entries[stream].stream.observed(scored[stream][i], features[0]))
            rows.push_back(i);
        }
        if (rows.empty()) continue;
        length += std::ssize(rows);
        const auto [place, added] = known.try_emplace({stream, rows}, patterns.size());
        if (added) patterns.push_back({stream, std::move(rows)});
        segments.push_back(place->second);
      }
      if (segments.empty()) continue;
      total += static_cast<double>(length * features.size());
      const Index width = std::max(
          kLeastPanelFeatures, (context.uses_gpu() ? kPanelValuesOnGpu : kPanelValues) / length);
      for (auto first = features.begin(); first != features.end();) {
        const auto end = first + std::min(width, features.end() - first);
        panels.push_back({p, {std::exchange(first, end), end}, {}});
        for (const Index pattern : segments) panels.back().segments.push_back({pattern});
      }
    }
  }
  require_memory("a copy of the data", total * sizeof(double), context.memory_limit());
  context.for_each(std::ssize(panels), [&](Index i) {
    Panel& panel = panels[i];
    for (Segment& segment : panel.segments) {
      const auto& [stream, rows] = patterns[segment.pattern];
      segment.values = transpose(catalog.entries[stream].stream, scored[stream], rows,
                                 panel.features, scalings[panel.pair]);
    }
  });
}

}  // namespace assay::msrm
