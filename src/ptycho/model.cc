#include "ptycho/model.h"

#include <algorithm>
#include <numeric>

#include "core/numbers.h"

namespace assay::ptycho {
namespace {

constexpr double kPupilMargin = 1.5;  // in the detector's pixels

// The phase that a unit of thickness gives a wave.
double lag(const Vector2& angle, const Vector2& tilt) { return angle.dot(2 * tilt - angle); }

}  // namespace

void add_affine_slopes(const Vector2& place, const Vector2& by_position, Numbers& slopes) {
  for (int i = 0; i < 4; ++i) slopes.at(kAffine + i) += by_position.dot(affine_basis(i) * place);
}

Model::Model(const Setup& setup, const Estimate& estimate)
    : setup_(setup),
      rotation_(estimate.rotation),
      transposed_(estimate.transposed),
      layout_(setup.detector.layout(estimate.side, estimate.oversampling)),
      likelihood_(setup.detector.likelihood(layout_)) {
  const stem::Disk& disk = setup.detector.disk;
  const double radius = disk.radius * static_cast<double>(estimate.oversampling);
  const Eigen::Matrix2d to_scan =
      stem::Model{.rotation = rotation_, .transposed = transposed_}.detector_to_scan();
  to_angle_ = to_scan * disk.make_round / radius;
  to_pixels_ = to_angle_.transpose() * static_cast<double>(estimate.side);

  const bool measured = setup.detector.aperture != nullptr;
  const stem::Aperture aperture{1 / (measured ? setup.scan.findings.illuminated.radius : radius),
                                setup.detector.aperture, disk.make_round};
  const double reach = std::max(aperture.reach(), 1 + kPupilMargin / disk.radius);
  for (Index i = 0; i < square(estimate.side); ++i) {
    if (angle(i / estimate.side, i % estimate.side).norm() <= reach)
      pupil_.frequencies.push_back(i);
  }
  const Index count = std::ssize(pupil_.frequencies);
  pupil_.angles.resize(2, count);
  pupil_.aperture.resize(count);
  pupil_.basis.resize(stem::kCoefficients, count);
  for (Index i = 0; i < count; ++i) {
    const Vector2 u =
        angle(pupil_.frequencies[i] / estimate.side, pupil_.frequencies[i] % estimate.side);
    const double open = aperture(to_scan.transpose() * u);
    pupil_.angles.col(i) = u;
    pupil_.aperture[i] = measured ? open : std::sqrt(open);  // a pixel on the rim is partly lit
    pupil_.basis.col(i) = stem::wavefront_basis(u);
  }
  const std::vector<double>& mean = setup.scan.findings.mean_pattern.values;
  const double electrons = std::max(std::accumulate(mean.begin(), mean.end(), 0.0),
                                    setup.detector.level * kPi * square(disk.radius));
  amplitude_ = std::sqrt(electrons) / pupil_.aperture.norm();
}

bool Model::suits(const Estimate& estimate) const {
  return estimate.rotation == rotation_ && estimate.transposed == transposed_ &&
         estimate.side == layout_.window.side &&
         estimate.oversampling == layout_.window.oversampling;
}

Vector2 Model::position(const Estimate& estimate, Index frame) const {
  Vector2 position = estimate.affine() * setup_.raster.place(frame);
  if (!estimate.line_shifts.empty())
    position += Vector2(estimate.line_shifts[frame / setup_.raster.shape().columns].data());
  if (!estimate.shifts.empty()) position += Vector2(estimate.shifts[frame].data());
  return position;
}

std::vector<Visit> Model::visits(const Estimate& estimate, std::span<const Index> frames) const {
  const Shape shape = estimate.specimen.phase.shape;
  const Index columns = setup_.raster.shape().columns;
  const Vector2 half = stem::point(estimate.side, estimate.side) / 2;
  const double fineness = !estimate.follows_descan ? 0
                                                   : static_cast<double>(estimate.oversampling) /
                                                         static_cast<double>(setup_.detector.bin);
  std::vector<Visit> visits;
  for (const Index frame : frames) {
    const Vector2 place = (Vector2(estimate.origin.data()) + to_pixels_ * position(estimate, frame))
                              .cwiseMax(half)
                              .cwiseMin(stem::point(shape.rows, shape.columns) - half);
    const Vector2 descan =
        fineness * setup_.scan.findings.descan.at(frame / columns, frame % columns);
    visits.push_back({frame, {place[0], place[1]}, {descan[0], descan[1]}});
  }
  return visits;
}

Eigen::VectorXcd Model::aberrated_wave(const Estimate& estimate) const {
  const Eigen::VectorXd wavefront =
      pupil_.basis.transpose() * stem::Coefficients(estimate.numbers.data());
  const double amplitude = amplitude_ * std::exp(estimate.numbers[kGain]);
  const double height = estimate.middle_slice() * estimate.spacing();
  Eigen::VectorXcd wave(wavefront.size());
  for (Index i = 0; i < wave.size(); ++i)
    wave[i] =
        std::polar(amplitude, -wavefront[i] - height * lag(pupil_.angles.col(i), estimate.tilt()));
  return wave;
}

// The phase is quadratic, so along a row its second difference is constant.
Image<Complex> Model::propagator(const Estimate& estimate) const {
  const double spacing = estimate.spacing();
  const auto phase = [&](Index row, Index column) {
    return spacing * lag(angle(row, column), estimate.tilt());
  };
  const Complex bend = std::polar(1.0, phase(0, 2) - 2 * phase(0, 1) + phase(0, 0));
  Image<Complex> propagator({estimate.side, estimate.side});
  for (Index row = 0; row < estimate.side; ++row) {
    Complex value = std::polar(1.0, phase(row, 0));
    Complex step = std::polar(1.0, phase(row, 1) - phase(row, 0));
    for (Index column = 0; column < estimate.side; ++column, value *= step, step *= bend)
      propagator(row, column) = value;
  }
  return propagator;
}

Scene Model::scene(const Estimate& estimate) const {
  const Eigen::VectorXcd wave = aberrated_wave(estimate);
  std::vector<Image<Complex>> probes;
  for (Index mode = 0; mode < estimate.count_modes(); ++mode) {
    Image<Complex>& probe = probes.emplace_back(Shape{estimate.side, estimate.side});
    for (Index i = 0; i < wave.size(); ++i) {
      probe.values[pupil_.frequencies[i]] =
          wave[i] * (estimate.modes.empty() ? pupil_.aperture[i] : estimate.modes[mode][i]);
    }
  }
  const Eigen::VectorXd taps = blur_taps(estimate.numbers[kBlur]).first;
  return {layout_.window,
          std::move(probes),
          propagator(estimate),
          {taps.begin(), taps.end()},
          estimate.background.values.empty() ? Image<float>(layout_.window.detector)
                                             : layout_.cut(estimate.background),
          estimate.specimen,
          likelihood_};
}

Slopes Model::slopes(const Estimate& estimate, const Scene& scene, std::span<const Visit> visits,
                     const Evaluation& found, bool by_propagator) const {
  Slopes slopes;
  Numbers& by = slopes.numbers;
  const Index count = pupil_.aperture.size();
  Eigen::VectorXd by_phase = Eigen::VectorXd::Zero(count);
  for (std::size_t mode = 0; mode < scene.probes.size(); ++mode) {
    for (Index i = 0; i < count; ++i) {
      const Index frequency = pupil_.frequencies[i];
      const Complex by_exponent =
          std::conj(scene.probes[mode].values[frequency]) * found.by_probe[mode].values[frequency];
      by[kGain] += by_exponent.real();
      by_phase[i] += by_exponent.imag();
    }
  }
  stem::Coefficients::Map(by.data()) = -pupil_.basis * by_phase;
  const Eigen::VectorXcd wave =
      estimate.modes.empty() ? Eigen::VectorXcd() : aberrated_wave(estimate);
  for (std::size_t mode = 0; mode < estimate.modes.size(); ++mode) {
    std::vector<Complex>& own = slopes.modes.emplace_back(count);
    for (Index i = 0; i < count; ++i)
      own[i] = std::conj(wave[i]) * found.by_probe[mode].values[pupil_.frequencies[i]];
  }

  if (by_propagator) {
    const Vector2 tilt = estimate.tilt();
    double by_spacing = 0;
    Vector2 by_tilt(0, 0);
    const auto add = [&](const Vector2& u, double by_lag) {
      by_spacing += by_lag * lag(u, tilt);
      by_tilt += 2 * by_lag * u;
    };
    for (Index row = 0; row < estimate.side; ++row) {
      for (Index column = 0; column < estimate.side; ++column)
        add(angle(row, column), found.by_propagator(row, column));
    }
    const double middle = estimate.middle_slice();
    for (Index i = 0; i < count; ++i) add(pupil_.angles.col(i), -middle * by_phase[i]);
    by[kThickness] = by_spacing / static_cast<double>(estimate.filled_slices());
    Vector2::Map(&by[kTilt]) = estimate.spacing() * by_tilt;
  }

  for (std::size_t v = 0; v < visits.size(); ++v) {
    slopes.positions.emplace_back(to_pixels_.transpose() * Vector2(found.by_place[v].data()));
    add_affine_slopes(setup_.raster.place(visits[v].frame), slopes.positions[v], by);
  }
  by[kBlur] =
      blur_taps(estimate.numbers[kBlur])
          .second.dot(Eigen::VectorXd::Map(found.by_blur.data(), std::ssize(found.by_blur)));
  return slopes;
}

}  // namespace assay::ptycho
