#include "ptycho/backend.h"

#include <algorithm>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::ptycho::reference {
namespace {

using Wave = Image<Complex>;

// One pattern, forwards and back.
class Passage {
 public:
  Passage(const Scene& scene, const Visit& visit)
      : scene_(scene),
        visit_(visit),
        side_(scene.window.side),
        top_(scene.window.start(visit.place[0])),
        left_(scene.window.start(visit.place[1])),
        forward_(Fft<double>::plane({side_, side_}, side_, FftSign::forward)),
        backward_(Fft<double>::plane({side_, side_}, side_, FftSign::backward)),
        intensity_({side_, side_}) {
    for (const Wave& probe : scene.probes) modes_.push_back(send(probe));
  }

  [[nodiscard]] Image<double> pattern() const {
    Image<double> pattern(scene_.background);
    for_each_path([&](Index pixel, Index frequency, Index row_tap, Index column_tap) {
      pattern.values[pixel] +=
          scene_.blur[row_tap] * scene_.blur[column_tap] * intensity_.values[frequency];
    });
    for (double& value : pattern.values) value = std::max(value, 0.0);
    return pattern;
  }

  void go_back(const Image<double>& by_pattern, bool by_propagator, Pair& by_place,
               Evaluation& out) const {
    Image<double> by_intensity(intensity_.shape);
    for_each_path([&](Index pixel, Index frequency, Index row_tap, Index column_tap) {
      const double slope = by_pattern.values[pixel];
      by_intensity.values[frequency] += slope * scene_.blur[row_tap] * scene_.blur[column_tap];
      out.by_blur[row_tap] += slope * scene_.blur[column_tap] * intensity_.values[frequency];
      out.by_blur[column_tap] += slope * scene_.blur[row_tap] * intensity_.values[frequency];
    });
    for (std::size_t m = 0; m < modes_.size(); ++m) {
      Wave slope = modes_[m].detected;
      each([&](Index r, Index c) { slope(r, c) *= 2 * by_intensity(r, c); });
      transform(backward_, slope);
      each([&](Index r, Index c) { slope(r, c) *= std::conj(descan(r, c)); });
      for (Index s = scene_.specimen.slices() - 1; s >= 0; --s) {
        through_slice(s, modes_[m].leaving[s], slope, out);
        transform(forward_, slope);
        if (s == 0) break;
        each([&](Index r, Index c) {
          if (by_propagator)
            out.by_propagator(r, c) +=
                (std::conj(modes_[m].arriving[s](r, c)) * slope(r, c)).imag();
          slope(r, c) *= std::conj(scene_.propagator(r, c));
        });
        transform(backward_, slope);
      }
      each([&](Index r, Index c) {
        out.by_probe[m](r, c) += std::conj(shift(r, c)) * slope(r, c);
        const double by_phase = (std::conj(modes_[m].arriving[0](r, c)) * slope(r, c)).imag();
        by_place[0] -= by_phase * turn(r - side_ / 2);
        by_place[1] -= by_phase * turn(c - side_ / 2);
      });
    }
  }

 private:
  struct Mode {
    std::vector<Wave> arriving;  // at each slice, as a spectrum
    std::vector<Wave> leaving;
    Wave detected;
  };

  template <typename Body>
  void each(const Body& body) const {
    for (Index row = 0; row < side_; ++row) {
      for (Index column = 0; column < side_; ++column) body(row, column);
    }
  }

  // Every way by which a frequency reaches a pixel.
  template <typename Body>
  void for_each_path(const Body& body) const {
    const auto [side, over, detector, corner] = scene_.window;
    const Index taps = std::ssize(scene_.blur);
    for (Index pixel = 0; pixel < detector.size(); ++pixel) {
      const Index top = corner[0] + over * (pixel / detector.columns - taps / 2);
      const Index left = corner[1] + over * (pixel % detector.columns - taps / 2);
      for (Index r = 0; r < taps * over; ++r) {
        for (Index c = 0; c < taps * over; ++c)
          body(pixel, wrap(top + r, side) * side + wrap(left + c, side), r / over, c / over);
      }
    }
  }

  void transform(const Fft<double>& fft, Wave& wave) const {
    fft(wave.values.data());
    for (Complex& value : wave.values) value /= static_cast<double>(side_);
  }

  [[nodiscard]] double turn(Index steps) const {
    return 2 * kPi * static_cast<double>(steps) / static_cast<double>(side_);
  }
  [[nodiscard]] Complex shift(Index r, Index c) const {
    return std::polar(1.0, -turn(r) * (visit_.place[0] - static_cast<double>(top_)) -
                               turn(c) * (visit_.place[1] - static_cast<double>(left_)));
  }
  [[nodiscard]] Complex descan(Index r, Index c) const {
    return std::polar(
        1.0, turn(r - side_ / 2) * visit_.descan[0] + turn(c - side_ / 2) * visit_.descan[1]);
  }
  [[nodiscard]] Complex transmission(Index slice, Index r, Index c) const {
    const auto& [phase, log_amplitude, shares, layers] = scene_.specimen;
    const Complex common(log_amplitude(top_ + r, left_ + c), phase(top_ + r, left_ + c));
    const double own = layers.empty() ? 0 : layers[slice](top_ + r, left_ + c);
    return std::exp(shares[slice] * common + Complex(0, own));
  }

  Mode send(Wave wave) {
    Mode mode;
    const Index slices = scene_.specimen.slices();
    for (Index s = 0; s < slices; ++s) {
      each([&](Index r, Index c) { wave(r, c) *= s == 0 ? shift(r, c) : scene_.propagator(r, c); });
      mode.arriving.push_back(wave);
      transform(backward_, wave);
      each([&](Index r, Index c) { wave(r, c) *= transmission(s, r, c); });
      mode.leaving.push_back(wave);
      if (s == slices - 1) each([&](Index r, Index c) { wave(r, c) *= descan(r, c); });
      transform(forward_, wave);
    }
    each([&](Index r, Index c) { intensity_(r, c) += std::norm(wave(r, c)); });
    mode.detected = std::move(wave);
    return mode;
  }

  void through_slice(Index slice, const Wave& leaving, Wave& slope, Evaluation& out) const {
    const double share = scene_.specimen.shares[slice];
    each([&](Index r, Index c) {
      const auto add = [&](Image<float>& image, double value) {
        image(top_ + r, left_ + c) += static_cast<float>(value);
      };
      const Complex by_exponent = std::conj(leaving(r, c)) * slope(r, c);
      add(out.by_specimen.log_amplitude, share * by_exponent.real());
      add(out.by_specimen.phase, share * by_exponent.imag());
      if (!out.by_specimen.layers.empty()) add(out.by_specimen.layers[slice], by_exponent.imag());
      add(out.light, share * std::norm(leaving(r, c)));
      slope(r, c) *= std::conj(transmission(slice, r, c));
    });
  }

  const Scene& scene_;
  Visit visit_;
  Index side_;
  Index top_;
  Index left_;
  Fft<double> forward_;
  Fft<double> backward_;
  Image<double> intensity_;
  std::vector<Mode> modes_;
};

class Reference final : public Backend {
 public:
  void evaluate(const Scene& scene, std::span<const Visit> visits, ReadCounts read, Wanted wanted,
                Evaluation& out, FunctionRef<void()> poll) override {
    if (wanted.gradient) {
      out.by_specimen = {};
      out.light = {};
    }
    prepare(scene, std::ssize(visits), wanted, out);
    Image<float> counts(scene.window.detector);
    Image<double> by_pattern(counts.shape);
    for (std::size_t v = 0; v < visits.size(); ++v) {
      poll();
      read(visits[v].frame, counts.values.data(), counts.shape.columns);
      const Passage passage(scene, visits[v]);
      const Image<double> pattern = passage.pattern();
      for (Index i = 0; i < counts.shape.size(); ++i) {
        const double floor = scene.likelihood.floor.values[i];
        const double weight = scene.likelihood.weight.values[i];
        const double model = pattern.values[i] + floor;
        const double seen = std::max(counts.values[i] + floor, Likelihood::kLeastShare * floor);
        out.losses[v] += weight * (model - seen - seen * std::log(model / seen));
        by_pattern.values[i] = weight * (1 - seen / model);
        if (wanted.gradient)
          out.by_background.values[i] += static_cast<float>(by_pattern.values[i]);
      }
      if (wanted.patterns) out.patterns[v] = Image<float>(pattern);
      if (wanted.gradient) passage.go_back(by_pattern, wanted.by_propagator, out.by_place[v], out);
    }
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<Reference>(); }

}  // namespace assay::ptycho::reference
