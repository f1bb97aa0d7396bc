#include "ssb/cases/scene.h"

#include <stdexcept>

#include "cases/side.h"
#include "core/numbers.h"
#include "ssb/reference/overlap.h"

namespace assay::cases {
namespace {

constexpr double kCoarseStep = 0.9;  // in units of one over the aperture's radius

enum class Kind { faulty, coarse, typical };

std::pair<Shape, Kind> find_scan(Index positions) {
  for (const Shape shape : {Shape{7, 9}, {16, 16}, {33, 10}, {6, 35}, {8, 9}, {9, 10}}) {
    if (shape.size() == positions) return {shape, Kind::faulty};
  }
  for (const Shape shape : {Shape{14, 14}, {5, 19}, {17, 2}, {6, 13}}) {
    if (shape.size() == positions) return {shape, Kind::coarse};
  }
  return {{128, 128}, Kind::typical};
}

Scan<std::uint16_t> make_counts(Index positions) {
  const auto [shape, kind] = find_scan(positions);
  if (kind == Kind::coarse) return noisy_disk(shape, {15, 16}, {7.2, 7.9, 4.3});
  if (kind == Kind::typical) return noisy_disk(shape, {48, 48}, {23.4, 24.2, 20, 3});
  auto counts = noisy_disk(shape, {21, 19}, {10.2, 8.9, 5.3, 60, 1.5});
  counts.scale_frame(5, 0);
  for (Index frame = 0; frame < shape.size(); ++frame) counts.at(frame, 9, 9) = 900;
  return counts;
}

ssb::Geometry make_geometry(const ssb::CleanScan& scan, Index positions) {
  const Kind kind = find_scan(positions).second;
  const double step = kind == Kind::coarse ? kCoarseStep : kind == Kind::faulty ? 0.45 : 0.25;
  if (positions != SsbScene::kOddSamples && positions != SsbScene::kCoarse.back())
    return {scan, step * Eigen::Matrix2d::Identity()};
  const auto probe =
      ssb::measure_aperture(Image<float>(scan.mean_pattern), scan.illuminated, false);
  return {scan, step * Eigen::Matrix2d{{0.9, 0.5}, {0.3, -1.1}},
          std::make_shared<ssb::MeasuredAperture>(probe)};
}

// What a specimen would put at q, seen through a little defocus.
Eigen::VectorXcd signal(const ssb::Pixels& pixels, const ssb::Vector2& q) {
  Eigen::VectorXcd values(pixels.positions.size());
  for (Index i = 0; i < values.size(); ++i)
    values[i] = ssb::reference::overlap(
        {-3 * ssb::Coefficients::Unit(0)},
        ssb::reference::to_scan_axes(SsbScene::turned(), pixels.positions[i]), q, pixels.aperture);
  return values;
}

ssb::Samples weighted(const ssb::Samples& plain) {
  ssb::Samples samples = plain.emptied();
  samples.weights = Eigen::VectorXd::LinSpaced(samples.weights.size(), 0.8, 1.3);
  const Eigen::VectorXd nuisance = samples.weights.normalized();
  samples.nuisances = nuisance;
  for (const ssb::Sample& sample : plain.list) {
    const Eigen::VectorXcd values = *sample.values - nuisance * nuisance.dot(*sample.values);
    samples.list.push_back({sample.frequency, std::make_shared<Eigen::VectorXcd>(values)});
  }
  return samples;
}

}  // namespace

SsbScene::SsbScene(Index positions, const Execution& execution)
    : context(execution),
      counts(make_counts(positions)),
      scan(ssb::read_and_clean(context, *counts.frames(), {counts.shape, {}, {}, true})),
      geometry(make_geometry(scan, positions)),
      backends{ssb::reference::make_backend(context, scan, geometry),
               ssb::make_backend(tuned_device(execution), context, scan, geometry)},
      samples{geometry.pixels, {}} {
  const auto [shape, kind] = find_scan(positions);
  if (kind == Kind::faulty &&
      !(scan.descan.active() && scan.bad_frames.size() == 1 && scan.bad_pixels.size() == 1)) {
    throw std::logic_error("Cleaning missed the scene's descan, empty frame or hot pixel.");
  }
  for (Index i = 1; i < shape.rows * (shape.columns / 2 + 1); ++i)
    bins.push_back({i % shape.rows, i / shape.rows});

  const Index count = kind == Kind::typical ? 200 : 9;
  const std::vector<ssb::Bin> few{{1, 0}, {2, 3}, {0, 1}, {5, 2}, {3, 3},
                                  {4, 1}, {6, 4}, {1, 2}, {2, 1}};
  const Eigen::MatrixXcd values =
      backends[0]->gather(positions == kFewSamples || positions == kOddSamples
                              ? std::span(few)
                              : std::span<const ssb::Bin>(bins).last(count));
  for (Index i = 0; i < count; ++i) {
    const auto turn = static_cast<double>(i);
    const auto q = std::polar(0.1 + 1.68 * turn / static_cast<double>(count - 1), 2.4 * turn);
    const ssb::Vector2 frequency(q.real(), q.imag());
    Eigen::VectorXcd sample = values.col(i);
    if (kind == Kind::typical) sample += 0.02 * signal(geometry.pixels, frequency);
    samples.list.push_back({frequency, std::make_shared<Eigen::VectorXcd>(sample)});
  }
  kernels = {backends[0]->prepare(samples), backends[1]->prepare(samples)};
  for (const int tuned : {0, 1}) {
    instruments.at(tuned) = {
        backends.at(tuned)->prepare_instrument(weighted(samples), ssb::Absorption::ignored),
        backends.at(tuned)->prepare_instrument(weighted(samples), ssb::Absorption::fitted)};
  }
}

ssb::Model SsbScene::aberrated() {
  return {
      (ssb::Coefficients() << -9, 2, -1.5, Eigen::VectorXd::LinSpaced(22, -1.3, 1.1)).finished(),
      2.1, true};
}

ssb::Model SsbScene::thick() {
  ssb::Model model = aberrated();
  model.depth = 9;
  model.tilt = {0.25, -0.4};
  return model;
}

ssb::Model SsbScene::incoherent() {
  ssb::Model model = aberrated();
  model.spread = 2.5;
  model.amplitude_contrast = 0.2;
  return model;
}

ssb::Model SsbScene::imperfect() {
  ssb::Model model = thick();
  model.spread = 1.5;
  model.rim = 0.01;
  model.scale = 0.03;
  model.shear = {0.02, -0.015};
  model.blur = 0.5;
  model.amplitude_contrast = 0.1;
  return model;
}

ssb::Model SsbScene::cancelling() {
  return {ssb::Coefficients::Unit(0) * kPi / square(5 / (14 * kCoarseStep))};
}

}  // namespace assay::cases
