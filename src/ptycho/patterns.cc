#include "ptycho/patterns.h"

#include <algorithm>
#include <limits>

#include "core/elements.h"
#include "core/numbers.h"

namespace assay::ptycho {
namespace {

constexpr Index kReadBytes = Index{4} << 20;

template <typename T>
std::vector<std::byte> pack_as(const std::vector<float>& values) {
  std::vector<std::byte> bytes(values.size() * sizeof(T));
  std::ranges::transform(values, reinterpret_cast<T*>(bytes.data()),
                         [](float value) { return static_cast<T>(value); });
  return bytes;
}

std::vector<std::byte> pack(const std::vector<float>& values) {
  constexpr float kLargest = std::numeric_limits<std::uint16_t>::max();
  int bits = 0;
  int inexact = 0;
  for (const float value : values) {
    const int whole = static_cast<int>(std::min(std::max(value, 0.0F), kLargest));
    bits |= whole;
    inexact |= static_cast<int>(static_cast<float>(whole) != value);
  }
  if (inexact != 0) return pack_as<float>(values);
  return bits < 256 ? pack_as<std::uint8_t>(values) : pack_as<std::uint16_t>(values);
}

}  // namespace

Patterns::Patterns(const stem::KnownScan& scan, const Detector& detector)
    : scan_(scan), detector_(detector), held_(scan.frames->info().frame_count) {}

std::vector<Patterns::Packed> Patterns::fetch(Index first, Index count) const {
  const FramesInfo& info = scan_.frames->info();
  const stem::Findings& findings = scan_.findings;
  const Index bin = detector_.bin;
  const auto [top, left, shape] = detector_.crop;
  const auto largest = static_cast<float>(std::min<double>(
      {findings.spike_level, info.largest_valid(), std::numeric_limits<float>::max() / 1e6}));
  Buffer<std::byte> raw(count * info.frame_bytes());
  scan_.frames->read(first, count, raw.data());
  std::vector<Packed> packed;
  std::vector<float> line(bin * shape.columns);
  for (Index frame = 0; frame < count; ++frame) {
    Image<float> binned(shape);
    for (Index row = 0; row < bin * shape.rows; ++row) {
      const Index start = (top + row) * info.detector_shape.columns + left;
      visit_elements(raw.data() + frame * info.frame_bytes(), info.element_type,
                     [&](const auto* values) {
                       for (std::size_t i = 0; i < line.size(); ++i)
                         line[i] = static_cast<float>(values[start + i]);
                     });
      for (std::size_t i = 0; i < line.size(); ++i) {
        if (std::abs(line[i]) <= largest) continue;
        const double mean = findings.mean_pattern.values[start + i] + findings.dark_offset;
        line[i] = static_cast<float>(mean > 8 ? std::round(mean) : mean);
      }
      float* sums = &binned(row / bin, 0);
      for (Index part = 0; part < bin; ++part) {
        for (Index column = 0; column < shape.columns; ++column)
          sums[column] += line[bin * column + part];
      }
    }
    for (Index i = 0; !findings.bad_pixels.empty() && i < shape.size(); ++i) {
      if (std::isnan(detector_.mean.values[i])) binned.values[i] = 0;
    }
    packed.push_back(pack(binned.values));
  }
  return packed;
}

void Patterns::hold(Context& context, std::span<const Index> frames, Index bytes,
                    FunctionRef<void()> poll) {
  for (auto frame = held_.rbegin(); held_bytes_ > bytes && frame != held_.rend(); ++frame)
    held_bytes_ -= std::ssize(std::exchange(*frame, {}));
  const Index longest = std::max<Index>(kReadBytes / scan_.frames->info().frame_bytes(), 1);
  std::vector<std::pair<Index, Index>> runs;
  for (const Index frame : frames) {
    if (!held_[frame].empty()) continue;
    if (runs.empty() || runs.back().first + runs.back().second != frame ||
        runs.back().second == longest)
      runs.emplace_back(frame, 0);
    ++runs.back().second;
  }
  std::vector<std::vector<Packed>> fetched(2 * static_cast<std::size_t>(context.threads()));
  for (Index done = 0; done < std::ssize(runs); done += std::ssize(fetched)) {
    poll();
    const Index count = std::min(std::ssize(fetched), std::ssize(runs) - done);
    context.for_each(
        count, [&](Index i) { fetched[i] = fetch(runs[done + i].first, runs[done + i].second); });
    for (Index i = 0; i < count; ++i) {
      for (Index frame = runs[done + i].first; Packed & pattern : fetched[i]) {
        if (held_bytes_ + std::ssize(pattern) > bytes) return;
        held_bytes_ += std::ssize(pattern);
        held_[frame++] = std::move(pattern);
      }
    }
  }
}

void Patterns::read(Index frame, const Layout& layout, float* out, Index stride) const {
  const std::vector<Packed> fetched =
      held_[frame].empty() ? fetch(frame, 1) : std::vector<Packed>();
  const Packed& pattern = fetched.empty() ? held_[frame] : fetched[0];
  const Shape whole = detector_.crop.shape;
  const Index width = std::ssize(pattern) / whole.size();
  const auto offset =
      static_cast<float>(scan_.findings.dark_offset * static_cast<double>(square(detector_.bin)));
  const auto unpack = [&](const auto* values) {
    const auto [rows, columns] = layout.window.detector;
    values += layout.first_pixel[0] * whole.columns + layout.first_pixel[1];
    for (Index row = 0; row < rows; ++row, values += whole.columns, out += stride) {
      for (Index i = 0; i < columns; ++i) out[i] = static_cast<float>(values[i]) - offset;
    }
  };
  if (width == 1) return unpack(reinterpret_cast<const std::uint8_t*>(pattern.data()));
  if (width == 2) return unpack(reinterpret_cast<const std::uint16_t*>(pattern.data()));
  unpack(reinterpret_cast<const float*>(pattern.data()));
}

}  // namespace assay::ptycho
