#include "live/viewer/explorer.h"

#include <Eigen/Core>

#include <cmath>

#include "core/context.h"
#include "core/elements.h"
#include "core/memory.h"
#include "core/numbers.h"

namespace assay::live {
namespace {

constexpr Index kMostBinnedBytes = Index{256} << 20;
constexpr Index kMostBinnedPixels = 1024;
constexpr Index kFramesAtOnce = 16;

Shape binned_shape(Shape detector, Index bin) {
  return {divide_up(detector.rows, bin), divide_up(detector.columns, bin)};
}

}  // namespace

Explorer::Explorer(std::shared_ptr<const Frames> frames, std::optional<Shape> scan)
    : frames_(std::move(frames)), scan_(frames_->info().resolve_scan_shape(scan)) {}

void Explorer::read(Index first, Index count, std::vector<float>& values) const {
  const Index pixels = info().detector_shape.size();
  Buffer<std::byte> stored(count * info().frame_bytes());
  frames_->read(first, count, stored.data());
  values.resize(count * pixels);
  const auto largest = static_cast<float>(
      std::min<double>(info().largest_valid(), std::numeric_limits<float>::max()));
  visit_elements(stored.data(), info().element_type, [&](const auto* typed) {
    for (Index i = 0; i < count * pixels; ++i) {
      const auto value = static_cast<float>(typed[i]);
      values[i] = std::abs(value) <= largest ? value : 0;
    }
  });
  for (Index i = 0; i < count; ++i) {
    for (const Index pixel : info().flagged_pixels) values[i * pixels + pixel] = 0;
  }
}

Image<float> Explorer::pattern(Index row, Index column) const {
  if (!scan_.contains(row, column)) reject("The scan has no position ({}, {}).", row, column);
  Image<float> image(info().detector_shape);
  read(row * scan_.columns + column, 1, image.values);
  return image;
}

Image<float> Explorer::mean_of_a_sample() const {
  constexpr Index kSampled = 199;
  Image<float> mean(info().detector_shape);
  std::vector<float> values;
  float count = 0;
  for (Index i = 0; i < kSampled; ++i) {
    const Index frame = i * scan_.size() / kSampled;
    if (info().lost_frames.contains(frame)) continue;
    read(frame, 1, values);
    ++count;
    for (Index pixel = 0; pixel < mean.shape.size(); ++pixel)
      mean.values[pixel] += (values[pixel] - mean.values[pixel]) / count;
  }
  return mean;
}

std::vector<Explorer::Weight> Explorer::weights_of(const Ring& ring, Index bin) const {
  const Shape detector = info().detector_shape;
  Image<std::array<float, 3>> sums(binned_shape(detector, bin));
  for (Index row = 0; row < detector.rows; ++row) {
    for (Index column = 0; column < detector.columns; ++column) {
      const std::array<double, 3> term{1, static_cast<double>(row) - ring.row,
                                       static_cast<double>(column) - ring.column};
      const double radius = std::hypot(term[1], term[2]);
      if (!(radius >= ring.inner && radius <= ring.outer)) continue;
      for (int i = 0; i < 3; ++i)
        sums(row / bin, column / bin).at(i) +=
            static_cast<float>(term.at(i)) / static_cast<float>(bin * bin);
    }
  }
  std::vector<Weight> weights;
  for (Index pixel = 0; pixel < sums.shape.size(); ++pixel) {
    if (sums.values[pixel][0] > 0) weights.push_back({pixel, sums.values[pixel]});
  }
  return weights;
}

// `sums` has a row for the counts, and one for each moment.
Image<float> Explorer::finish(const Image<float>& sums, bool moments) const {
  const Index planes = moments ? 2 : 1;
  Image<float> image({planes * scan_.rows, scan_.columns}, NAN);
  for (Index frame = 0; frame < scan_.size(); ++frame) {
    if (info().lost_frames.contains(frame)) continue;
    for (Index plane = 0; plane < planes; ++plane)
      image.values[plane * scan_.size() + frame] =
          moments ? sums(1 + plane, frame) / sums(0, frame) : sums(0, frame);
  }
  return image;
}

Image<float> Explorer::virtual_image(const Ring& ring, bool moments,
                                     const Execution& execution) const {
  const Index pixels = info().detector_shape.size();
  Eigen::MatrixX3f weights = Eigen::MatrixX3f::Zero(pixels, 3);
  for (const auto& [pixel, of] : weights_of(ring, 1))
    weights.row(pixel) = Eigen::RowVector3f(of.data());
  Image<float> sums({moments ? 3 : 1, scan_.size()});
  Context(execution).for_each(divide_up(scan_.size(), kFramesAtOnce), [&](Index task) {
    std::vector<float> values;
    for (Index frame = task * kFramesAtOnce;
         frame < std::min(scan_.size(), (task + 1) * kFramesAtOnce); ++frame) {
      if (info().lost_frames.contains(frame)) continue;
      read(frame, 1, values);
      for (Index i = 0; i < sums.shape.rows; ++i)
        sums(i, frame) = weights.col(i).dot(Eigen::VectorXf::Map(values.data(), pixels));
    }
  });
  return finish(sums, moments);
}

void Explorer::make_binned_copy(const Execution& execution) {
  Context context(execution);
  const Shape detector = info().detector_shape;
  const Index bytes = std::min(kMostBinnedBytes, context.memory_limit() / 4);
  const Index most =
      std::clamp<Index>(bytes / Index{sizeof(float)} / scan_.size(), 1, kMostBinnedPixels);
  Index bin = 1;
  while (binned_shape(detector, bin).size() > most) ++bin;
  const Shape shape = binned_shape(detector, bin);
  Image<float> binned({shape.size(), scan_.size()});
  context.for_each(divide_up(scan_.size(), kFramesAtOnce), [&](Index task) {
    std::vector<float> values;
    Eigen::VectorXf line(shape.columns * bin);
    for (Index frame = task * kFramesAtOnce;
         frame < std::min(scan_.size(), (task + 1) * kFramesAtOnce); ++frame) {
      read(frame, 1, values);
      for (Index row = 0; row < shape.rows; ++row) {
        line.setZero();
        for (Index from = row * bin; from < std::min(detector.rows, (row + 1) * bin); ++from)
          line.head(detector.columns) +=
              Eigen::VectorXf::Map(&values[from * detector.columns], detector.columns);
        for (Index column = 0; column < shape.columns; ++column)
          binned(row * shape.columns + column, frame) = line.segment(column * bin, bin).sum();
      }
    }
  });
  binned_ = std::move(binned);
  bin_ = bin;
}

Image<float> Explorer::rough_image(const Ring& ring, bool moments, const Execution& execution) {
  constexpr Index kRun = 2048;
  if (const std::lock_guard lock(making_); bin_ == 0) make_binned_copy(execution);
  const std::vector<Weight> weights = weights_of(ring, bin_);
  Image<float> sums({moments ? 3 : 1, scan_.size()});
  Context(execution).for_each(divide_up(scan_.size(), kRun), [&](Index task) {
    const Index count = std::min(kRun, scan_.size() - task * kRun);
    for (const auto& [pixel, of] : weights) {
      for (Index i = 0; i < sums.shape.rows; ++i)
        Eigen::VectorXf::Map(&sums(i, task * kRun), count) +=
            of.at(i) * Eigen::VectorXf::Map(&binned_(pixel, task * kRun), count);
    }
  });
  return finish(sums, moments);
}

}  // namespace assay::live
