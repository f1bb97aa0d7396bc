#include "simulate/multislice.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "core/reject.h"
#include "simulate/coherence.h"
#include "simulate/multiply.h"

namespace assay::simulate {
namespace {

constexpr Index kMaxWindowSide = 8192;
constexpr Index kStripWidth = 8;  // it divides every window's side

// Frequencies past this share of Nyquist are dropped between slices, or products would alias.
constexpr double kBandLimit = 2.0 / 3;

Eigen::Vector2d point(Index row, Index column) {
  return {static_cast<double>(row), static_cast<double>(column)};
}

// The share of a unit square, centred on `offset`, that lies within `radius` of the origin.
double coverage(const Eigen::Vector2d& offset, double radius) {
  constexpr int kStrips = 16;
  if (std::abs(offset.norm() - radius) > 0.75) return offset.norm() < radius ? 1 : 0;
  const double along = offset.cwiseAbs().minCoeff();
  const double across = offset.cwiseAbs().maxCoeff();
  double sum = 0;
  for (int strip = 0; strip < kStrips; ++strip) {
    const double height = along - 0.5 + (strip + 0.5) / kStrips;
    const double edge = std::sqrt(std::max(0.0, square(radius) - square(height)));
    sum += std::clamp(edge - (across - 0.5), 0.0, 1.0);
  }
  return sum / kStrips;
}

// Transforms a strip of columns into rows of another array, so two passes make the 2D transform.
// That takes under half the time of FFTW's estimated 2D plan at the usual side of 96.
Fft<float> strip_to_rows(Index side, Index stride, FftSign sign) {
  return Fft<float>({{side, stride, 1}}, {{kStripWidth, 1, stride}}, sign, false);
}

}  // namespace

Window::Window(const Options& options, const Microscope& microscope) {
  const double width = microscope.wavelength * microscope.disk_radius_px / microscope.semiangle;
  const double spread = 5 * options.thickness_nm.value_or(0) * microscope.semiangle;
  const double factor = std::max(
      1.0, std::ceil(2.2 * microscope.elongation * (microscope.probe_radius() + spread) / width));

  const Eigen::Vector2d far_corner =
      point(options.detector_shape.rows, options.detector_shape.columns);
  const double to_edge =
      microscope.center_px.cwiseMax(far_corner - microscope.center_px).maxCoeff();
  const double drift = Eigen::Vector2d(options.descan_px.data()).norm();
  // The disk scatters into itself from as far as twice its radius.
  const double reach = std::max(to_edge / kBandLimit,
                                2.4 * microscope.elongation * microscope.disk_radius_px + drift);
  if (2 * reach * factor > kMaxWindowSide) {
    reject("This probe and detector need a grid {:.0f} pixels wide, and the limit is {}.",
           2 * reach * factor, kMaxWindowSide);
  }
  oversampling = static_cast<Index>(factor);
  side = fast_fft_length(std::lround(2 * reach * factor));
  pixel = width * factor / static_cast<double>(side);
}

Multislice::Multislice(Microscope microscope, const Window& window, Slices slices, Shape detector)
    : microscope_(std::move(microscope)),
      window_(window),
      slices_(std::move(slices)),
      detector_(detector),
      stride_(window.side + 8),
      to_real_space_(strip_to_rows(window.side, stride_, FftSign::backward)),
      to_frequencies_(strip_to_rows(window.side, stride_, FftSign::forward)),
      steady_probe_(form_probe(axis_index({0, 0}))),
      steady_propagator_(propagator(axis_index({0, 0}))) {}

// Frequency index 0 is the first that falls on the detector pixel holding the disk's centre.
Eigen::Vector2d Multislice::axis_index(const Eigen::Vector2d& drift_px) const {
  const Eigen::Array2d center = microscope_.center_px;
  return (center - center.floor() + drift_px.array() + 0.5) *
             static_cast<double>(window_.oversampling) -
         0.5;
}

Multislice::Probe Multislice::form_probe(const Eigen::Vector2d& axis) const {
  const double radius = microscope_.disk_radius_px * static_cast<double>(window_.oversampling);
  const double entrance =
      -slices_.spacing * static_cast<double>(slices_.transmission.size() - 1) / 2;
  const Index reach = std::lround(microscope_.elongation * radius + axis.norm()) + 2;
  std::vector<Ray> rays;
  std::vector<double> angles;
  for (Index row = -reach; row <= reach; ++row) {
    for (Index column = -reach; column <= reach; ++column) {
      const Eigen::Vector2d offset = point(row, column) - axis;
      const double share =
          coverage(microscope_.make_round * offset, radius) / (kPi * square(radius));
      if (share == 0) continue;
      const Eigen::Vector2d angle =
          microscope_.detector_to_scan * offset * microscope_.semiangle / radius;
      const double phase = microscope_.phase_error(angle) +
                           kPi * entrance * angle.squaredNorm() / microscope_.wavelength;
      rays.push_back({row, column, Complex(std::polar(std::sqrt(share), -phase))});
      angles.insert(angles.end(), angle.begin(), angle.end());
    }
  }
  return {rays,
          coherent_modes(microscope_, Eigen::Matrix2Xd::Map(angles.data(), 2, std::ssize(rays)))};
}

// Includes the normalisation of the transforms on either side of it.
std::vector<Multislice::Complex> Multislice::propagator(const Eigen::Vector2d& axis) const {
  if (slices_.transmission.size() == 1) return {};
  const Index side = window_.side;
  const auto length = static_cast<double>(side);
  const double curvature =
      kPi * microscope_.wavelength * slices_.spacing / square(length * window_.pixel);
  const Eigen::Matrix2d metric = microscope_.make_round * microscope_.make_round;
  const auto along = [&](Index direction) {
    std::vector<Complex> factors(side);
    for (Index i = 0; i < side; ++i) {
      const double frequency = static_cast<double>(signed_frequency(i, side)) - axis[direction];
      if (std::abs(frequency) > kBandLimit * length / 2) continue;
      factors[i] = Complex(
          std::polar(1 / length, -curvature * metric(direction, direction) * square(frequency)));
    }
    return factors;
  };
  const std::vector<Complex> by_row = along(0);
  const std::vector<Complex> by_column = along(1);
  std::vector<Complex> factors(side * stride_);
  for (Index row = 0; row < side; ++row) {
    std::fill_n(&factors[row * stride_], side, by_row[row]);
    multiply(&factors[row * stride_], by_column.data(), side);
    for (Index column = 0; metric(0, 1) != 0 && column < side; ++column) {
      const Eigen::Vector2d frequency =
          point(signed_frequency(row, side), signed_frequency(column, side)) - axis;
      factors[row * stride_ + column] *=
          Complex(std::polar(1.0, -2 * curvature * metric(0, 1) * frequency.prod()));
    }
  }
  return factors;
}

void Multislice::columns_to_rows(const Fft<float>& strip, Index reach, Complex* from, Complex* to,
                                 const Complex* factors, Index factor_stride) const {
  const Index side = window_.side;
  for (Index first = 0; first < side; first += kStripWidth) {
    if (first > reach && first + kStripWidth <= side - reach) {
      std::fill_n(to + first * stride_, kStripWidth * stride_, 0);
      continue;
    }
    strip(from + first, to + first * stride_);
    for (Index row = first; factors != nullptr && row < first + kStripWidth; ++row) {
      multiply(to + row * stride_, factors + row * factor_stride, side);
    }
  }
}

void Multislice::detect(const Complex* wave, Image<float>& pattern) const {
  const Index factor = window_.oversampling;
  const auto first_row = -static_cast<Index>(microscope_.center_px[0]) * factor;
  const auto first_column = -static_cast<Index>(microscope_.center_px[1]) * factor;
  const float scale = 1 / square(square(static_cast<float>(window_.side)));
  for (Index row = 0; row < detector_.rows * factor; ++row) {
    const Complex* line = wave + wrap(first_row + row, window_.side) * stride_;
    Index source = wrap(first_column, window_.side);
    float* out = &pattern(row / factor, 0);
    for (Index column = 0; column < detector_.columns; ++column) {
      for (Index part = 0; part < factor; ++part) {
        out[column] += scale * (square(line[source].real()) + square(line[source].imag()));
        if (++source == window_.side) source = 0;
      }
    }
  }
}

Image<float> Multislice::pattern(const Eigen::Vector2d& position,
                                 const Eigen::Vector2d& drift_px) const {
  const Index side = window_.side;
  const Index margin = slices_.transmission.front().shape.rows / 2 - side / 2;
  const Eigen::Array2d offset = microscope_.detector_to_scan.transpose() * position / window_.pixel;
  const Eigen::Vector2<Index> corner = offset.floor().cast<Index>() + margin;
  const Eigen::Array2d turns = 0.5 + (offset - offset.floor()) / static_cast<double>(side);

  const bool steady = drift_px.isZero(0);
  const Probe moved_probe = steady ? Probe() : form_probe(axis_index(drift_px));
  const auto& [rays, modes] = steady ? steady_probe_ : moved_probe;
  const std::vector<Complex> moved_propagator =
      steady ? std::vector<Complex>() : propagator(axis_index(drift_px));

  Image<Complex> ramps({2, side});
  for (Index axis = 0; axis < 2; ++axis) {
    for (Index i = 0; i < side; ++i) {
      const auto frequency = static_cast<double>(signed_frequency(i, side));
      ramps(axis, i) = Complex(std::polar(1.0, -2 * kPi * turns[axis] * frequency));
    }
  }
  const auto band = static_cast<Index>(kBandLimit * static_cast<double>(side) / 2 +
                                       axis_index(drift_px).lpNorm<Eigen::Infinity>());
  const auto rows_above = static_cast<Index>(microscope_.center_px[0]);
  const Index detected = std::max(rows_above, detector_.rows - rows_above) * window_.oversampling;
  const Complex* onwards = (steady ? steady_propagator_ : moved_propagator).data();
  Buffer<Complex> wave(side * stride_);
  Buffer<Complex> scratch(side * stride_);
  Image<float> pattern(detector_);
  for (const auto& weights : modes.colwise()) {
    std::fill_n(wave.data(), side * stride_, 0);
    Index reach = 0;  // of the frequencies in the wave
    for (Index i = 0; i < weights.size(); ++i) {
      const Ray& ray = rays[i];
      reach = std::max(reach, std::abs(ray.column));
      const Index row = ray.row < 0 ? ray.row + side : ray.row;
      const Index column = ray.column < 0 ? ray.column + side : ray.column;
      wave[row * stride_ + column] = weights[i] * ray.amplitude * ramps(0, row) * ramps(1, column);
    }
    for (const auto& slice : slices_.transmission) {
      columns_to_rows(to_real_space_, reach, wave.data(), scratch.data());
      columns_to_rows(to_real_space_, side, scratch.data(), wave.data(),
                      &slice(corner[0], corner[1]), slice.shape.columns);
      columns_to_rows(to_frequencies_, side, wave.data(), scratch.data());
      const bool last = &slice == &slices_.transmission.back();
      reach = last ? detected : band;
      columns_to_rows(to_frequencies_, reach, scratch.data(), wave.data(), last ? nullptr : onwards,
                      stride_);
    }
    detect(wave.data(), pattern);
  }
  return pattern;
}

}  // namespace assay::simulate
