#include "ptycho/render.h"

#include <Eigen/Cholesky>
#include <Eigen/Geometry>

#include <algorithm>

#include "core/numbers.h"
#include "ptycho/resample.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

constexpr double kThinnestTilted = 2;  // a thinner specimen shows no tilt

// The data measure the scan step times the angle of the detector's pixels. That angle comes from
// the disk's radius, so a small excess is put down to it, and a larger one to the step.
double angle_factor(const Workshop& shop, const Estimate& estimate) {
  const Vector2 meant = shop.fitter.setup().raster.steps().col(1);
  const double scale = (estimate.affine() * meant).norm() / meant.norm();
  return std::abs(scale - 1) <= kRadiusDoubt && !shop.holds("thickness") && !shop.holds("probe") &&
                 !shop.holds("tilt")
             ? scale
             : 1;
}

stem::Units fitted_units(const Workshop& shop, const Estimate& estimate) {
  const stem::Calibration& calibration = shop.fitter.setup().scan.calibration;
  return {calibration.voltage_kV, calibration.semiangle_mrad * angle_factor(shop, estimate)};
}

// Where the specimen lies in the stack, in slices.
struct Extent {
  double middle;
  double length;  // of the even slab with the same spread
};

Extent extent_of(const Estimate& estimate) {
  constexpr double kNoise = 0.15;  // of the strongest slice
  const std::vector<double> profile = depth_profile(estimate.specimen);
  const double least = kNoise * std::ranges::max(profile);
  Eigen::Array3d moments(0, 0, 0);
  for (std::size_t slice = 0; slice < profile.size(); ++slice) {
    const auto depth = static_cast<double>(slice);
    if (profile[slice] > least) moments += profile[slice] * Eigen::Array3d(1, depth, square(depth));
  }
  const double middle = moments[1] / moments[0];
  return {middle, std::sqrt(12 * (moments[2] / moments[0] - square(middle)) + 1)};
}

// The aberrations that the strongest free mode has taken up, of the orders that are in use.
stem::Coefficients aberrations_in_mode(const Pupil& pupil, Estimate estimate) {
  stem::Coefficients found = stem::Coefficients::Zero();
  if (estimate.modes.empty()) return found;
  sort_modes(estimate);
  const Eigen::ArrayXcd mode =
      Eigen::ArrayXcd::Map(estimate.modes[0].data(), pupil.aperture.size());
  const Eigen::ArrayXd weight = pupil.aperture.array() * mode.abs();
  const Eigen::VectorXd phase = weight * (mode * std::conj((weight * mode).sum())).arg();
  std::vector<int> used;
  for (int i = 0; i < stem::kCoefficients; ++i) {
    if (estimate.numbers.at(i) != 0) used.push_back(i);
  }
  const Index count = std::ssize(used);
  Eigen::MatrixXd terms(count + 3, phase.size());
  terms << pupil.basis(used, Eigen::indexing::all), pupil.angles,
      Eigen::RowVectorXd::Ones(phase.size());
  terms.array().rowwise() *= weight.transpose();
  const Eigen::MatrixXd normal = terms.lazyProduct(terms.transpose());
  found(used) = -normal.ldlt().solve(terms * phase).head(count);
  return found;
}

// The rise from one pixel to the next along each axis, as most of the image has it.
Vector2 typical_slope(const Image<float>& image) {
  constexpr Index kMostSamples = 1 << 16;
  const auto [rows, columns] = image.shape;
  const auto along = [&, columns = columns](Index down, Index right) {
    std::vector<double> rises;
    for (Index i = 0; i < image.shape.size();
         i += 2 * (image.shape.size() / kMostSamples / 2) + 1) {
      for (const Index times : {2, 3, 4}) {
        const Index row = i / columns + times * down;
        const Index column = i % columns + times * right;
        if (image.shape.contains(row, column))
          rises.push_back((image(row, column) - image.values[i]) /
                          static_cast<double>(times * (down + right)));
      }
    }
    return down + right > 0 ? median(std::move(rises)) : 0;
  };
  return {along(rows / 12, 0), along(0, columns / 12)};
}

// The patterns cannot tell a ramp in the phase from an error in the disk's centre, which is far
// likelier. So the ramp goes to the probe, and the tilt is then from that probe's axis.
void level_phase(const Picture& picture, double voltage_kV, bool tilt_is_held, Result& result) {
  const Vector2 slope = typical_slope(result.phase);
  const auto ramp = [&](Shape shape, Index i) {
    return slope.dot(stem::point(i / shape.columns, i % shape.columns));
  };
  for (Index i = 0; i < result.phase.shape.size(); ++i)
    result.phase.values[i] -= static_cast<float>(ramp(result.phase.shape, i));
  for (auto& mode : result.probe) {
    for (Index i = 0; i < mode.shape.size(); ++i)
      mode.values[i] *= std::complex<float>(std::polar(1.0, ramp(mode.shape, i)));
  }
  const Vector2 deflection_mrad = 1000 * stem::wavelength_A(voltage_kV) /
                                  (2 * kPi * picture.pixel_A()) * picture.axes() * slope;
  auto tilt = Vector2::Map(result.optics.tilt_mrad.data());
  if (!tilt_is_held && !tilt.isZero(0)) tilt -= deflection_mrad / 2;
}

}  // namespace

stem::Optics optics_of(const Workshop& shop, const Estimate& estimate) {
  const auto [middle, length] = extent_of(estimate);
  stem::Model model{.rotation = estimate.rotation, .transposed = estimate.transposed};
  model.coefficients = stem::Coefficients(estimate.numbers.data()) +
                       aberrations_in_mode(shop.fitter.model(estimate).pupil(), estimate);
  model.depth = estimate.numbers[kThickness];
  if (!shop.holds("thickness")) {
    model.coefficients[0] += (middle - estimate.middle_slice()) * estimate.spacing();
    model.depth = length * estimate.spacing();
  }
  if (shop.holds("tilt") || (estimate.specimen.slices() > 1 && model.depth > kThinnestTilted))
    model.tilt = estimate.tilt();
  const Eigen::VectorXd taps = blur_taps(estimate.numbers[kBlur]).first;
  for (Index i = 0; i < taps.size(); ++i)
    model.blur += taps[i] * static_cast<double>(
                                square((i - taps.size() / 2) * shop.fitter.setup().detector.bin));

  const Vector2 meant = shop.fitter.setup().raster.steps().col(1);
  const Vector2 fitted = estimate.affine() * meant;
  const double turn = std::atan2(meant[0] * fitted[1] - meant[1] * fitted[0], meant.dot(fitted));
  const double scale = fitted.norm() / meant.norm();
  model.scale = scale / angle_factor(shop, estimate) - 1;
  model.shear = Eigen::Rotation2Dd(-turn) * estimate.affine().col(0) / scale - Vector2(1, 0);
  return fitted_units(shop, estimate).to_optics(model.turned(-turn));
}

Picture::Picture(const Workshop& shop, const Estimate& estimate)
    : fitter_(shop.fitter),
      estimate_(estimate),
      model_(fitter_.model(estimate)),
      period_A_(1 / fitted_units(shop, estimate).aperture_radius()),
      pixel_(1 / std::sqrt(std::abs(model_.to_pixels().determinant()))) {
  const Raster& raster = fitter_.setup().raster;
  const Eigen::Matrix2d steps = estimate.affine() * raster.steps();
  const Vector2 along = steps.col(1).normalized();
  axes_ << (steps.col(0) - along * along.dot(steps.col(0))).normalized(), along;
  const auto pixels = [&](int axis, Index positions) {
    return std::max(1L, std::lround(static_cast<double>(positions) *
                                    axes_.col(axis).dot(steps.col(axis)) / pixel_));
  };
  shape_ = {pixels(0, raster.shape().rows), pixels(1, raster.shape().columns)};
}

Image<float> Picture::of(const Image<float>& plane) const {
  return resample(
      fitter_.context(), plane, shape_, model_.to_pixels() * axes_ * pixel_,
      Vector2(estimate_.origin.data()) + model_.to_pixels() * model_.position(estimate_, 0));
}

Image<float> Picture::positions() const {
  Image<float> places({fitter_.setup().raster.shape().size(), 2});
  const Vector2 first = model_.position(estimate_, 0);
  for (Index frame = 0; frame < places.shape.rows; ++frame)
    Eigen::Vector2f::Map(&places(frame, 0)) =
        (period_A_ * axes_.transpose() * (model_.position(estimate_, frame) - first)).cast<float>();
  return places;
}

// Each is summed from its frequencies, and is zero outside the window, which may lie at an angle.
std::vector<Image<std::complex<float>>> Picture::probe() const {
  Estimate sorted = estimate_;
  sort_modes(sorted);
  const Scene scene = model_.scene(sorted);
  const Pupil& pupil = model_.pupil();
  const Index side = estimate_.side;
  const Eigen::Matrix2d to_window = model_.to_pixels() * axes_ * pixel_;
  const Eigen::Matrix2Xd turns = 2 * kPi * pixel_ * axes_.transpose() * pupil.angles;
  const auto waves = [&](int axis) {
    Eigen::MatrixXcf wave(turns.cols(), side);
    for (Index pixel = 0; pixel < side; ++pixel) {
      const Index offset = pixel - side / 2;
      for (Index ray = 0; ray < turns.cols(); ++ray)
        wave(ray, pixel) = std::polar(1.0, turns(axis, ray) * static_cast<double>(offset));
    }
    return wave;
  };
  const Eigen::MatrixXcf down = waves(0);
  const Eigen::MatrixXcf across = waves(1).conjugate();
  std::vector<Image<std::complex<float>>> modes;
  for (const Image<Complex>& spectrum : scene.probes) {
    const Eigen::VectorXcf rays =
        (Eigen::VectorXcd::Map(spectrum.values.data(), square(side))(pupil.frequencies) /
         static_cast<double>(side))
            .cast<std::complex<float>>();
    Image<std::complex<float>>& mode = modes.emplace_back(spectrum.shape);
    fitter_.context().for_each(side, [&](Index row) {
      const Eigen::VectorXcf line = rays.cwiseProduct(down.col(row));
      for (Index column = 0; column < side; ++column) {
        const Eigen::Array2d place = to_window * stem::point(row - side / 2, column - side / 2);
        if (place.abs().maxCoeff() <= static_cast<double>(side) / 2 + 1e-6)
          mode(row, column) = across.col(column).dot(line);
      }
    });
  }
  return modes;
}

void render(const Workshop& shop, const Estimate& estimate, Result& result) {
  constexpr double kEmptiest = 0.01;  // this share of the area is taken to lie below no phase
  const Picture picture(shop, estimate);
  const Specimen& specimen = estimate.specimen;
  result.pixel_size_A = picture.pixel_A();
  result.phase = picture.of(specimen.phase);
  result.probe = picture.probe();
  result.optics = optics_of(shop, estimate);
  level_phase(picture, shop.fitter.setup().scan.calibration.voltage_kV, shop.holds("tilt"), result);
  auto phase = Eigen::ArrayXf::Map(result.phase.values.data(), result.phase.shape.size());
  phase -= static_cast<float>(quantile({phase.begin(), phase.end()}, kEmptiest));
  for (Index slice = 0; slice < specimen.slices(); ++slice) {
    Image<float>& own =
        result.slices.emplace_back(specimen.layers.empty() ? Image<float>(result.phase.shape)
                                                           : picture.of(specimen.layers[slice]));
    Eigen::ArrayXf::Map(own.values.data(), phase.size()) +=
        static_cast<float>(specimen.shares[slice]) * phase;
  }
  result.amplitude = picture.of(specimen.log_amplitude);
  for (float& value : result.amplitude.values) value = std::exp(value);
  result.positions = picture.positions();

  result.thickness_nm = result.optics.depth_spread_nm;
  result.slice_thickness_nm = estimate.spacing() / fitted_units(shop, estimate).radians_per_nm(1);
  const double middle =
      shop.holds("thickness") ? estimate.middle_slice() : extent_of(estimate).middle;
  result.first_slice_nm = 0 - middle * result.slice_thickness_nm;
}

}  // namespace assay::ptycho
