// Frames whose pixels are sums: of neighbouring pixels, or of repeated scans.

#include <algorithm>
#include <cmath>
#include <limits>

#include "assay/core/frames.h"
#include "core/elements.h"
#include "core/memory.h"
#include "core/reject.h"

namespace assay {
namespace {

using Source = std::shared_ptr<const Frames>;

// In a sum, an invalid value must still show.
void add_values(const std::byte* bytes, const FramesInfo& source, Index count, float* sums) {
  const double largest = source.largest_valid();
  visit_elements(bytes, source.element_type, [&]<typename T>(const T* values) {
    if constexpr (std::is_integral_v<T>) {
      const T most = std::numeric_limits<T>::max();
      const T limit = largest < static_cast<double>(most) ? static_cast<T>(largest) : most;
      for (Index i = 0; i < count; ++i)
        sums[i] += static_cast<float>(values[i]) + (values[i] > limit ? NAN : 0.0F);
    } else {
      for (Index i = 0; i < count; ++i) sums[i] += static_cast<float>(values[i]);
    }
  });
}

void sort_uniquely(std::vector<Index>& pixels) {
  std::ranges::sort(pixels);
  pixels.erase(std::unique(pixels.begin(), pixels.end()), pixels.end());
}

class BinnedFrames final : public Frames {
 public:
  BinnedFrames(Source source, Index factor) : source_(std::move(source)), factor_(factor) {
    info_ = source_->info().binned(factor);
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    const FramesInfo& whole = source_->info();
    const auto [rows, columns] = info_.detector_shape;
    const Index row_bytes = whole.detector_shape.columns * size_of(whole.element_type);
    Buffer<std::byte> frame(whole.frame_bytes());
    std::vector<float> line(columns * factor_);
    auto* sums = reinterpret_cast<float*>(out);
    for (Index i = first; i < first + count; ++i) {
      source_->read(i, 1, frame.data());
      for (Index row = 0; row < rows; ++row, sums += columns) {
        std::ranges::fill(line, 0.0F);
        for (Index r = row * factor_; r < (row + 1) * factor_; ++r)
          add_values(&frame[r * row_bytes], whole, std::ssize(line), line.data());
        std::fill_n(sums, columns, 0.0F);
        for (Index c = 0; c < factor_; ++c) {
          for (Index column = 0; column < columns; ++column)
            sums[column] += line[column * factor_ + c];
        }
      }
    }
  }

  Source source_;
  Index factor_;
};

class SummedFrames final : public Frames {
 public:
  SummedFrames(std::vector<Source> scans, Shape shape, const std::vector<Drift>& drifts)
      : scans_(std::move(scans)), shape_(shape) {
    info_ = scans_.front()->info();
    info_.element_type = ElementType::float32;
    info_.largest_count.reset();
    info_.drifts = drifts;
    for (const Source& scan : std::span(scans_).subspan(1)) join(scan->info());
    if (!drifts.empty()) info_.scan_shape = info_.resolve_scan_shape(shape);
    for (std::size_t scan = 1; scan < scans_.size(); ++scan) {
      for_each_run(scan, 0, info_.frame_count,
                   [&](const Frames& source, Index from, Index count, Index to) {
                     info_.lost_frames.add_from(source.info().lost_frames, from, from + count, to);
                   });
    }
    sort_uniquely(info_.flagged_pixels);
  }

  [[nodiscard]] Source bin_directly(Index factor) const override {
    std::vector<Source> binned;
    for (const Source& scan : scans_) binned.push_back(bin_frames(scan, factor));
    return add_frames(binned, shape_, info_.drifts);
  }

 private:
  void join(const FramesInfo& other) {
    const std::string name = other.files.empty() ? "An array" : other.files[0].string();
    const auto differ = [](const auto& a, const auto& b) { return a && b && *a != *b; };
    if (other.frame_count != info_.frame_count || other.detector_shape != info_.detector_shape ||
        differ(other.scan_shape, info_.scan_shape)) {
      reject("{} differs in shape from the first scan, so they cannot be summed.", name);
    }
    const auto disagree = [](const std::optional<double>& a, const std::optional<double>& b) {
      constexpr double kRounding = 1e-3;
      return a && b && std::abs(*a / *b - 1) > kRounding;
    };
    if (disagree(other.scan_step_A, info_.scan_step_A) ||
        disagree(other.voltage_kV, info_.voltage_kV)) {
      reject(
          "{} records another scan step or voltage than the first scan, so they cannot be summed.",
          name);
    }
    const auto append = [](auto& all, const auto& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    append(info_.files, other.files);
    append(info_.flagged_pixels, other.flagged_pixels);
    append(info_.warnings, other.warnings);
    info_.buffer_bytes += other.buffer_bytes;
    info_.summed += other.summed;
  }

  // Calls use(source, from, count, to) for the runs of frames that one scan adds to a range.
  template <typename Use>
  void for_each_run(std::size_t scan, Index first, Index end, const Use& use) const {
    if (info_.drifts.empty()) return use(*scans_[scan], first, end - first, first);
    const Index down = std::lround(info_.drifts[scan][0]);
    const Index across = std::lround(info_.drifts[scan][1]);
    const auto covers = [&](Index frame) {
      return shape_.contains(frame / shape_.columns + down, frame % shape_.columns + across);
    };
    for (Index next = first; first < end; first = next) {
      const bool covered = covers(first);
      while (next < end && covers(next) == covered) ++next;
      use(*scans_[covered ? scan : 0], first + (covered ? down * shape_.columns + across : 0),
          next - first, first);
    }
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    const Index pixels = info_.detector_shape.size();
    auto* sums = reinterpret_cast<float*>(out);
    std::fill_n(sums, count * pixels, 0.0F);
    for (std::size_t scan = 0; scan < scans_.size(); ++scan) {
      for_each_run(scan, first, first + count,
                   [&](const Frames& source, Index from, Index length, Index to) {
                     Buffer<std::byte> frames(length * source.info().frame_bytes());
                     source.read(from, length, frames.data());
                     add_values(frames.data(), source.info(), length * pixels,
                                sums + (to - first) * pixels);
                   });
    }
  }

  std::vector<Source> scans_;
  Shape shape_;
};

}  // namespace

FramesInfo FramesInfo::binned(Index factor) const {
  const auto [rows, columns] = detector_shape;
  if (factor < 1 || factor > std::min(rows, columns)) {
    reject("A detector of {} x {} cannot be binned by {}.", rows, columns, factor);
  }
  FramesInfo info = *this;
  if (factor == 1) return info;
  info.element_type = ElementType::float32;
  info.largest_count.reset();
  info.detector_shape = {rows / factor, columns / factor};
  for (auto* step : {&info.detector_step_mrad, &info.detector_step_inv_A}) {
    if (*step) **step *= static_cast<double>(factor);
  }
  info.flagged_pixels.clear();
  for (const Index pixel : flagged_pixels) {
    const Index row = pixel / columns / factor;
    const Index column = pixel % columns / factor;
    if (info.detector_shape.contains(row, column))
      info.flagged_pixels.push_back(row * info.detector_shape.columns + column);
  }
  sort_uniquely(info.flagged_pixels);
  return info;
}

Source bin_frames(Source frames, Index factor) {
  if (factor == 1) return frames;
  if (Source direct = frames->bin_directly(factor)) return direct;
  return std::make_shared<BinnedFrames>(std::move(frames), factor);
}

Source add_frames(const std::vector<Source>& scans, Shape scan_shape,
                  const std::vector<Drift>& drifts) {
  if (scans.empty()) reject("There are no scans to sum.");
  if (!drifts.empty() && drifts.size() != scans.size())
    reject("There are {} drifts for {} scans.", drifts.size(), scans.size());
  return scans.size() == 1 ? scans.front()
                           : std::make_shared<SummedFrames>(scans, scan_shape, drifts);
}

}  // namespace assay
