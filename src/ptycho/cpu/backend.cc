#include "ptycho/backend.h"

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/cpu/kernels.h"

namespace assay::ptycho::cpu {
namespace {

constexpr Index kFewestRuns = 8;
constexpr Index kLongestRun = 16;
constexpr Index kWindowsInCanvas = 5;
constexpr Index kRunsInFlight = 4;  // for each thread
constexpr Index kBandRows = 32;

// Visits that share a canvas. The runs do not depend on the threads, and are added in order.
struct Run {
  Index first;
  Index end;
  Index top;
  Index left;
  Shape shape;
};

Run cover(const Window& window, std::span<const Visit> visits, Index first, Index end) {
  const auto extent = [&](int axis) {
    const auto place = [axis](const Visit& visit) { return visit.place[axis]; };
    const auto [low, high] = std::ranges::minmax(visits.subspan(first, end - first), {}, place);
    return std::pair(window.start(place(low)), window.start(place(high)) + window.side);
  };
  const auto [top, bottom] = extent(0);
  const auto [left, right] = extent(1);
  const Index aligned = left / kRowUnit * kRowUnit;
  return {first, end, top, aligned, {bottom - top, round_up(right - aligned, kRowUnit)}};
}

std::vector<Run> make_runs(const Window& window, std::span<const Visit> visits) {
  const Index count = std::ssize(visits);
  const Index parts = round_up(divide_up(count, kLongestRun), kFewestRuns);
  std::vector<Run> runs;
  for (Index part = 1, first = 0; part <= parts; ++part) {
    for (const Index last = part * count / parts; first < last; first = runs.back().end) {
      runs.push_back(cover(window, visits, first, last));
      while (runs.back().shape.size() > kWindowsInCanvas * square(window.side))
        runs.back() = cover(window, visits, first, runs.back().end - 1);
    }
  }
  return runs;
}

class Tuned final : public Backend {
 public:
  explicit Tuned(Context& context) : context_(context) {}

  void evaluate(const Scene& scene, std::span<const Visit> visits, ReadCounts read, Wanted wanted,
                Evaluation& out, FunctionRef<void()> poll) override {
    prepare(scene, std::ssize(visits), wanted, out);
    stage(scene);
    const std::vector<Run> runs = make_runs(scene.window, visits);
    canvases_.resize(kRunsInFlight * context_.threads());
    if (wanted.gradient) {
      by_probe_.zeros(std::ssize(scene.probes) * wave_size());
      by_propagator_.zeros(wave_size() / 2);
    }
    for (Index done = 0; done < std::ssize(runs); done += std::ssize(canvases_)) {
      poll();
      const Index count = std::min(std::ssize(canvases_), std::ssize(runs) - done);
      context_.for_each(count, [&](Index i) {
        const Run& run = runs[done + i];
        Canvas* canvas = wanted.gradient ? &clear(canvases_[i], run) : nullptr;
        for (Index v = run.first; v < run.end; ++v) {
          pass_through(staged_, visits[v], read, scratch_.local(),
                       {&out.losses[v], wanted.patterns ? &out.patterns[v] : nullptr,
                        wanted.gradient ? &out.by_place[v] : nullptr, canvas,
                        wanted.gradient && wanted.by_propagator});
        }
      });
      if (wanted.gradient) fold(std::span(canvases_).first(count), done == 0, out);
    }
    if (wanted.gradient) unstage(wanted, out);
  }

 private:
  [[nodiscard]] const Specimen& specimen() const { return staged_.scene->specimen; }
  [[nodiscard]] Index layers() const { return std::max<Index>(std::ssize(specimen().layers), 1); }
  [[nodiscard]] Index wave_size() const { return 2 * square(staged_.transform.side); }

  // Calls body(row, column, real, imaginary), with the places of a frequency in a sweep's order.
  template <typename Body>
  void for_each_frequency(const Body& body) const {
    const Index side = staged_.transform.side;
    const Index lanes = count_lanes();
    for (Index row = 0; row < side; ++row) {
      const Index first = row / lanes * lanes * 2 * side + row % lanes;
      for (Index slot = 0; slot < side; ++slot) {
        const Index real = first + 2 * lanes * slot;
        body(row, staged_.transform.order[slot], real, real + lanes);
      }
    }
  }

  void arrange(const Image<Complex>& spectrum, double scale, float* out) const {
    for_each_frequency([&](Index row, Index column, Index real, Index imaginary) {
      out[real] = static_cast<float>(scale * spectrum(row, column).real());
      out[imaginary] = static_cast<float>(scale * spectrum(row, column).imag());
    });
  }

  static void pad_rows(const Image<float>& image, float fill, Floats& out) {
    const auto [rows, columns] = image.shape;
    const Index width = round_up(columns, kRowUnit);
    std::fill_n(out.resize(rows * width), rows * width, fill);
    for (Index row = 0; row < rows; ++row)
      std::copy_n(&image(row, 0), columns, out.data() + row * width);
  }

  void stage(const Scene& scene) {
    staged_.scene = &scene;
    if (staged_.transform.side != scene.window.side)
      staged_.transform = Transform(scene.window.side);
    pad_rows(scene.likelihood.weight, 0, staged_.weight);
    pad_rows(scene.likelihood.floor, 1, staged_.floor);
    pad_rows(scene.background, 0, staged_.background);
    const Index modes = std::ssize(scene.probes);
    const Shape shape = specimen().phase.shape;
    const Index bands = divide_up(shape.rows, kBandRows);
    float* propagator = staged_.propagator.resize(wave_size());
    float* probes = staged_.probes.resize(modes * wave_size());
    float* transmission = staged_.transmission.resize(2 * layers() * shape.size());
    context_.for_each(modes + 1 + layers() * bands, [&](Index task) {
      if (task < modes) return arrange(scene.probes[task], 1, probes + task * wave_size());
      if (task == modes)
        return arrange(scene.propagator, 2 / static_cast<double>(wave_size()), propagator);
      const Index layer = (task - modes - 1) / bands;
      const Index row = (task - modes - 1) % bands * kBandRows;
      transmit(specimen(), layer, row, std::min(kBandRows, shape.rows - row),
               transmission + 2 * shape.columns * (layer * shape.rows + row));
    });
  }

  Canvas& clear(Canvas& canvas, const Run& run) const {
    canvas.top = run.top;
    canvas.left = run.left;
    canvas.shape = run.shape;
    canvas.planes.zeros((Canvas::first_phase + layers()) * run.shape.size());
    canvas.by_probe.zeros(std::ssize(staged_.scene->probes) * wave_size());
    canvas.by_propagator.zeros(wave_size() / 2);
    const auto [rows, columns] = staged_.scene->window.detector;
    canvas.by_background.zeros(rows * round_up(columns, kRowUnit));
    canvas.by_blur.assign(staged_.scene->blur.size(), 0);
    return canvas;
  }

  void fold_band(std::span<const Canvas> canvases, bool first, Index top, Evaluation& out) const {
    const Shape shape = specimen().phase.shape;
    const Index bottom = std::min(top + kBandRows, shape.rows);
    const auto add = [&](Index plane, double factor, bool clears, Image<float>& sum) {
      if (clears) std::fill_n(&sum(top, 0), (bottom - top) * shape.columns, 0.0F);
      for (const Canvas& canvas : canvases) {
        const Index from = std::max(top, canvas.top);
        const auto [rows, columns] = canvas.shape;
        const Index count = std::min(bottom, canvas.top + rows) - from;
        if (count <= 0) continue;
        add_rows(canvas.planes.data() + (plane * rows + from - canvas.top) * columns, columns,
                 static_cast<float>(factor), {count, columns}, &sum(from, canvas.left),
                 shape.columns);
      }
    };
    Specimen& sums = out.by_specimen;
    add(Canvas::log_amplitude, 1, first, sums.log_amplitude);
    add(Canvas::light, 1, first, out.light);
    if (sums.layers.empty())
      return add(Canvas::first_phase, specimen().shares[0], first, sums.phase);
    float* common = &sums.phase(top, 0);
    std::fill_n(common, (bottom - top) * shape.columns, 0.0F);
    for (Index layer = 0; layer < layers(); ++layer) {
      add(Canvas::first_phase + layer, 1, first, sums.layers[layer]);
      add_rows(&sums.layers[layer](top, 0), shape.columns,
               static_cast<float>(specimen().shares[layer]), {bottom - top, shape.columns}, common,
               shape.columns);
    }
  }

  void fold(std::span<const Canvas> canvases, bool first, Evaluation& out) {
    context_.for_each(1 + divide_up(specimen().phase.shape.rows, kBandRows), [&](Index task) {
      if (task > 0) return fold_band(canvases, first, (task - 1) * kBandRows, out);
      for (const Canvas& canvas : canvases) {
        add_rows(canvas.by_probe.data(), 0, 1, {1, std::ssize(out.by_probe) * wave_size()},
                 by_probe_.data(), 0);
        add_rows(canvas.by_propagator.data(), 0, 1, {1, wave_size() / 2}, by_propagator_.data(), 0);
        for (std::size_t i = 0; i < out.by_blur.size(); ++i) out.by_blur[i] += canvas.by_blur[i];
        const auto [rows, columns] = out.by_background.shape;
        for (Index row = 0; row < rows; ++row) {
          const float* slopes = canvas.by_background.data() + row * round_up(columns, kRowUnit);
          for (Index i = 0; i < columns; ++i) out.by_background(row, i) += slopes[i];
        }
      }
    });
  }

  void unstage(Wanted wanted, Evaluation& out) const {
    const Index modes = std::ssize(out.by_probe);
    const Index lanes = count_lanes();
    context_.for_each(modes + (wanted.by_propagator ? 1 : 0), [&](Index mode) {
      const float* sums = by_probe_.data() + mode * wave_size();
      for_each_frequency([&](Index row, Index column, Index real, Index imaginary) {
        if (mode < modes) {
          out.by_probe[mode](row, column) = {sums[real], sums[imaginary]};
        } else {
          out.by_propagator(row, column) = by_propagator_.data()[(real + (row & (lanes - 1))) / 2];
        }
      });
    });
  }

  Context& context_;
  Staged staged_;
  std::vector<Canvas> canvases_;
  PerThread<Scratch> scratch_;
  Floats by_probe_;
  Floats by_propagator_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Context& context) { return std::make_unique<Tuned>(context); }

Index working_bytes(const Window& window, Shape specimen, Index slices, Index modes, int threads) {
  const Index wave = 2 * square(window.side);
  const Index canvas = std::min(kWindowsInCanvas * square(window.side), specimen.size());
  const Index each = wave * (modes * (2 * slices + 1) + 6) +
                     kRunsInFlight * (canvas * (Canvas::first_phase + slices) + wave * (modes + 1));
  return Index{sizeof(float)} *
         (2 * slices * specimen.size() + threads * each + wave * (2 * modes + 2));
}

}  // namespace assay::ptycho::cpu
