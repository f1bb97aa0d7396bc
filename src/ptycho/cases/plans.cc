#include <random>

#include "cases/cases.h"
#include "core/draws.h"
#include "core/numbers.h"
#include "ptycho/backend.h"

// A case's size is the window's side.
namespace assay::cases {
namespace of_ptycho {

using ptycho::Complex;
using qualify::Run;

struct Setting {
  Index slices;
  Index modes;
  Index visits;
  Index oversampling = 1;
  bool layered = true;
  bool awkward = true;  // with descan, a moving thickness, and a detector that is not square
};

// A strong specimen, and counts that have nothing to do with it.
struct Passages {
  Passages(Index side, const Execution& execution, const Setting& given)
      : setting(given), context(execution), random(1) {
    const Index pixels = side / setting.oversampling;
    window = {side, setting.oversampling, {pixels, pixels}, {0, 0}};
    if (setting.awkward) window = {side, setting.oversampling, {pixels - 5, pixels - 2}, {7, 1}};
    const Shape shape{side + 40, side + 3 * ptycho::kRowUnit};
    specimen = {noise(shape, 0, 3),
                noise(shape, -0.5, 0),
                std::vector(setting.slices, 1 / static_cast<double>(setting.slices)),
                {}};
    for (Index slice = 0; setting.layered && slice < setting.slices; ++slice) {
      specimen.shares[slice] *= 1 + 0.1 * static_cast<double>(slice % 3);
      specimen.layers.push_back(noise(shape, -0.3, 0.3));
    }
    likelihood = {noise(window.detector, 0, 1), noise(window.detector, 0.5, 1)};
    background = noise(window.detector, -0.1, 0.5);
    counts = noise(window.detector, -1, 5);
    for (Index mode = 0; mode < setting.modes; ++mode) probes.push_back(spectrum(side / 4, 2));
    propagator = spectrum(side, 1);
    const auto place = [&] { return draws::uniform(random, 0.0, 39.0); };
    for (Index frame = 0; frame < setting.visits; ++frame) {
      const double middle = static_cast<double>(side) / 2;
      visits.push_back({frame, {middle + place(), middle + place()}, {}});
      if (setting.awkward) visits.back().descan = {place() / 20, -place() / 30};
    }
  }

  Image<float> noise(Shape shape, float low, float high) {
    Image<float> image(shape);
    for (float& value : image.values) value = draws::uniform(random, low, high);
    return image;
  }

  Image<Complex> spectrum(Index radius, double size) {
    const Index side = window.side;
    const Image<float> phases = noise({side, side}, -3, 3);
    Image<Complex> values(phases.shape);
    for (Index i = 0; i < side * side; ++i) {
      if (square(i / side - side / 2) + square(i % side - side / 2) < square(radius))
        values.values[i] = std::polar<double>(size, phases.values[i]);
    }
    return values;
  }

  [[nodiscard]] Arrays inputs() const { return {{"phase", Array::of(specimen.phase.values)}}; }

  Setting setting;
  Context context;
  std::mt19937 random;
  std::unique_ptr<ptycho::Backend> tuned = ptycho::cpu::make_backend(context);
  std::unique_ptr<ptycho::Backend> reference = ptycho::reference::make_backend();
  ptycho::Window window;
  ptycho::Specimen specimen;
  ptycho::Likelihood likelihood;
  Image<float> counts;
  Image<float> background;
  std::vector<Image<Complex>> probes;
  Image<Complex> propagator;
  std::vector<ptycho::Visit> visits;
  ptycho::Evaluation found;
};

void output_all(const ptycho::Evaluation& found, Run& run) {
  std::vector<double> by_place;
  for (const ptycho::Pair& pair : found.by_place)
    by_place.insert(by_place.end(), pair.begin(), pair.end());
  std::vector<double> by_probe;
  for (const Image<Complex>& mode : found.by_probe) {
    for (const Complex value : mode.values)
      by_probe.insert(by_probe.end(), {value.real(), value.imag()});
  }
  const auto output_joined = [&](const char* name, const std::vector<Image<float>>& images) {
    std::vector<float> all;
    for (const Image<float>& image : images)
      all.insert(all.end(), image.values.begin(), image.values.end());
    if (!all.empty()) run.output(name, all);
  };
  run.output("losses", found.losses);
  run.output("by place", by_place);
  run.output("by probe", by_probe);
  run.output("by background", found.by_background.values);
  run.output("by blur", found.by_blur);
  run.output("by phase", found.by_specimen.phase.values);
  run.output("by amplitude", found.by_specimen.log_amplitude.values);
  run.output("light", found.light.values);
  output_joined("by layer", found.by_specimen.layers);
  output_joined("patterns", found.patterns);
  if (!found.by_propagator.values.empty()) run.output("by propagator", found.by_propagator.values);
}

void evaluate(Passages& all, bool tuned, Run& run) {
  const ptycho::Scene scene{all.window,     all.probes,   all.propagator, {0.15, 0.6, 0.25},
                            all.background, all.specimen, all.likelihood};
  const auto read = [&](Index, float* out, Index stride) {
    for (Index row = 0; row < all.counts.shape.rows; ++row)
      std::copy_n(&all.counts(row, 0), all.counts.shape.columns, out + row * stride);
  };
  const bool awkward = all.setting.awkward;
  (tuned ? all.tuned : all.reference)
      ->evaluate(scene, all.visits, read, {true, awkward && all.setting.slices > 1, awkward},
                 all.found, [] {});
  if (run.gated()) output_all(all.found, run);
}

// Rounding in float32 grows by a few units in the last place for each of some hundred stages.
constexpr std::string_view kGate = "l2=1e-4";

std::vector<qualify::Plan> parity(const Execution& execution) {
  if (execution.device == Device::cuda) return {};
  const auto plan = [&](const char* name, const std::vector<Index>& sides, const Setting& setting) {
    return Bench<Passages>(execution, setting).plan(name, sides, kGate, evaluate);
  };
  return {plan("layers and modes", {32, 48, 80}, {4, 2, 19}),
          plan("equal slices, oversampled", {64, 96}, {3, 1, 5, 2, false}),
          plan("one slice", {128, 160, 192, 256, 320}, {1, 1, 1})};
}

// Four transforms and five products, for each slice and mode of each pattern.
qualify::Demand demand(const Passages& all) {
  const auto pixels = static_cast<double>(square(all.window.side));
  const auto units =
      static_cast<double>(all.setting.slices * all.setting.modes * all.setting.visits);
  return {0, units * pixels * (4 * 4 * std::log2(pixels) + 5 * 6)};
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  if (execution.device == Device::cuda) return {};
  const Bench<Passages> bench(execution, Setting{10, 1, 64, 1, true, false});
  qualify::Plan plan =
      bench.plan("gradient of 64 patterns through 10 slices", {64, 128}, kGate, evaluate);
  plan.pairs = qualify::kMinPairs;
  return {bench.benchmark(std::move(plan), demand)};
}

}  // namespace of_ptycho

Part ptycho_part() { return {"ptycho", of_ptycho::parity, of_ptycho::benchmarks}; }

}  // namespace assay::cases
