#include "ssb/image/methods.h"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/image/inversion.h"
#include "ssb/image/rings.h"
#include "ssb/image/wiener.h"

namespace assay::ssb {
namespace {

using Complex = std::complex<double>;

constexpr double kMatchedDamping = 0.1;
constexpr double kWignerDamping = 1e-3;
constexpr int kFilterOrder = 12;

// Between the images that are blended where the defocus varies, in radians at the aperture's edge.
constexpr double kDefocusPitch = 0.7;
constexpr Index kMostDefoci = 32;

// Replaces each value by change(value, row, column).
template <typename Change>
void update(const Imaging& job, FineSpectrum& grid, const Change& change) {
  job.context.for_each(grid.shape.rows, [&](Index row) {
    for (Index column = 0; column < grid.shape.columns; ++column) {
      grid(row, column) = change(grid(row, column), row, column);
    }
  });
}

void transform(FineSpectrum& grid, FftSign sign) {
  Fft<double>::plane(grid.shape, grid.shape.columns, sign)(grid.values.data());
}

template <typename Part>
Image<float> take(const Imaging& job, const FineSpectrum& wave, const Part& part) {
  Image<float> image(wave.shape);
  job.context.for_each(wave.shape.rows, [&](Index row) {
    for (Index column = 0; column < wave.shape.columns; ++column) {
      image(row, column) = static_cast<float>(part(wave(row, column)));
    }
  });
  return image;
}

double real_part(Complex value) { return value.real(); }
double imaginary_part(Complex value) { return value.imag(); }
double argument(Complex value) { return std::arg(value); }

bool is_solved(Method method) { return method == Method::phase || method == Method::complex; }

// The sum over all pixels, made from two halves whose correlation goes to `rings`. Their difference
// fills `noise`, unless that is empty.
FineSpectrum sum_in_halves(const Imaging& job, Weight weight, RingCorrelation& rings,
                           Image<float>& noise) {
  const auto halves = split_pixels(job.geometry.pixels);
  const auto sum = [&](const std::vector<Index>& pixels) {
    if (pixels.empty()) return FineSpectrum(job.shape());
    return job.backend.corrected_sum(job.model, job.factor, pixels, weight);
  };
  FineSpectrum first = sum(halves[0]);
  const FineSpectrum second = sum(halves[1]);
  rings = correlate_rings(job, first, second);
  const double share = static_cast<double>(halves[0].size()) /
                       static_cast<double>(job.geometry.pixels.positions.size());
  update(job, first, [&](Complex value, Index row, Index column) {
    if (!noise.values.empty())
      noise(row, column) =
          static_cast<float>(share * (1 - share) * std::norm(value - second(row, column)));
    return share * value + (1 - share) * second(row, column);
  });
  return first;
}

Weight weight_of(Method method) {
  switch (method) {
    case Method::phase:
    case Method::complex:
    case Method::obf:
    case Method::matched:
      return Weight::overlap;
    case Method::parallax:
      return Weight::parallax;
    case Method::icom:
      return Weight::moment;
    default:
      return Weight::unit_overlap;
  }
}

void normalise_by_transfer(const Imaging& job, FineSpectrum& sum) {
  const Image<double> power = transfer_power(job);
  const double floor =
      job.options.damping.value_or(kMatchedDamping) * std::ranges::max(power.values);
  update(job, sum, [&](Complex value, Index row, Index column) {
    const double divisor = job.options.method == Method::obf ? std::sqrt(power(row, column))
                                                             : power(row, column) + floor;
    return value / std::max(divisor, 1e-8);
  });
}

// They have no definite sign.
void clear_nyquist_axes(FineSpectrum& grid) {
  const auto [rows, columns] = grid.shape;
  for (Index row = 0; columns % 2 == 0 && row < rows; ++row) grid(row, columns / 2) = 0;
  for (Index column = 0; rows % 2 == 0 && column < columns; ++column) grid(rows / 2, column) = 0;
}

// Turns a linear method's sum into the spectrum of i times its image.
void finish_spectrum(const Imaging& job, FineSpectrum& sum, Image<float> noise, Picture& picture) {
  const Method method = job.options.method;
  if (method == Method::obf || method == Method::matched) return normalise_by_transfer(job, sum);
  if (method == Method::icom) {
    return update(job, sum, [&](Complex value, Index row, Index column) {
      return row + column == 0 ? 0 : value / job.frequency(row, column).squaredNorm();
    });
  }
  if (method == Method::parallax) {
    // The odd terms cancel between the two sidebands.
    Coefficients even = job.model.coefficients;
    for (const Term& term : kTerms) {
      if (term.symmetry % 2 == 1) even.segment<2>(term.index).setZero();
    }
    return update(job, sum, [&](Complex value, Index row, Index column) {
      const double chi = wavefront_basis(job.frequency(row, column)).dot(even);
      return value * Complex(0, std::sin(chi) < 0 ? -1 : 1);
    });
  }
  FineSpectrum absorption;
  if (method == Method::complex) {
    absorption = job.backend.corrected_sum(job.model, job.factor, job.geometry.all_pixels(),
                                           Weight::absorption);
  }
  clear_nyquist_axes(sum);
  clear_nyquist_axes(absorption);
  if (job.options.damping) {
    solve_aliases(job, *job.options.damping, sum, absorption);
  } else {
    picture.quantitative_band = solve_by_signal(job, std::move(noise), sum, absorption);
  }
  if (method != Method::complex) return;
  transform(absorption, FftSign::backward);
  picture.amplitude = take(job, absorption, [](Complex value) { return std::exp(value.real()); });
}

// The loss is always that of the scan's own grid.
void average_phases(const Imaging& job, Picture& picture) {
  PhaseMoments moments = job.backend.phase_moments(job.model, job.factor);
  picture.phase = Image<float>(moments.mean);
  if (job.factor > 1) moments = job.backend.phase_moments(job.model, 1);
  double variance = 0;
  for (Index i = 0; i < job.geometry.scan.size(); ++i) {
    variance += moments.mean_square.values[i] - square(moments.mean.values[i]);
  }
  picture.loss = variance / static_cast<double>(job.geometry.scan.size());
}

// Butterworth filters.
void filter(const Imaging& job, Image<float>& image) {
  const ImageOptions& options = job.options;
  if (image.values.empty() || !(options.lowpass_inv_A || options.highpass_inv_A)) return;
  FineSpectrum spectrum(image);
  transform(spectrum, FftSign::forward);
  update(job, spectrum, [&](Complex value, Index row, Index column) {
    const double q = job.frequency(row, column).norm() * job.aperture_radius;
    const auto below = [&](double limit) {
      return 1 / (1 + std::pow(q / limit, 2 * kFilterOrder));
    };
    if (options.lowpass_inv_A) value *= below(*options.lowpass_inv_A);
    if (options.highpass_inv_A && q > 0) value *= 1 - below(*options.highpass_inv_A);
    return value / static_cast<double>(image.shape.size());
  });
  transform(spectrum, FftSign::backward);
  image = take(job, spectrum, real_part);
}

Picture at_one_defocus(const Imaging& job) {
  const Method method = job.options.method;
  Picture picture;
  Image<float> noise(is_solved(method) && !job.options.damping ? job.shape() : Shape{});
  FineSpectrum wave = sum_in_halves(job, weight_of(method), picture.rings, noise);
  if (method == Method::mean_phase) {
    wave = {};
    average_phases(job, picture);
  } else if (method == Method::phase_of_mean || method == Method::wdd) {
    if (method == Method::wdd) wave = deconvolve(job, job.options.damping.value_or(kWignerDamping));
    wave(0, 0) = 1;
    transform(wave, FftSign::backward);
    picture.phase = take(job, wave, argument);
    if (method == Method::wdd)
      picture.amplitude = take(job, wave, [](Complex z) { return std::abs(z); });
  } else {
    finish_spectrum(job, wave, std::move(noise), picture);
    transform(wave, FftSign::backward);
    picture.phase = take(job, wave, imaginary_part);
  }
  return picture;
}

// Each pixel comes from the two images whose defoci are nearest to its own.
Picture across_defoci(Imaging job) {
  const double middle = job.model.coefficients[0];
  const auto offset_at = [&](Index row, Index column) {
    return job.model.defocus_slope.dot(
        job.geometry.place(point(row, column) / static_cast<double>(job.factor)));
  };
  const double origin = offset_at(0, 0);
  const Vector2 rise(offset_at(1, 0) - origin, offset_at(0, 1) - origin);
  const Shape shape = job.shape();
  const double reach =
      rise.cwiseAbs().dot(point(shape.rows + job.factor, shape.columns + job.factor)) / 2;
  const Index levels = std::min(kMostDefoci / 2, std::lround(std::ceil(reach / kDefocusPitch)));
  Picture blend = at_one_defocus(job);
  for (Index i = 0; i <= 2 * levels && levels > 0; ++i) {
    const Index level = signed_frequency(i, 2 * levels + 1);
    const double pitch = reach / static_cast<double>(levels);
    job.model.coefficients[0] = middle + pitch * static_cast<double>(level);
    const Picture own =
        level == 0
            ? std::exchange(blend, Picture{Image<float>(shape), Image<float>(blend.amplitude.shape),
                                           blend.rings, blend.loss, blend.quantitative_band})
            : at_one_defocus(job);
    job.context.for_each(shape.rows, [&](Index row) {
      for (Index column = 0; column < shape.columns; ++column) {
        const double apart =
            (origin + rise.dot(point(row, column))) / pitch - static_cast<double>(level);
        const auto weight = static_cast<float>(std::max(0.0, 1 - std::abs(apart)));
        blend.phase(row, column) += weight * own.phase(row, column);
        if (!own.amplitude.values.empty())
          blend.amplitude(row, column) += weight * own.amplitude(row, column);
      }
    });
  }
  return blend;
}

}  // namespace

Vector2 Imaging::frequency(Index row, Index column) const {
  const Shape fine = shape();
  return geometry.frequency(
      point(signed_frequency(row, fine.rows), signed_frequency(column, fine.columns)));
}

double Imaging::aliases() const {
  const double passed = kPi * square(geometry.pixels.aperture.passband()) /
                        std::abs(geometry.frequency_steps.determinant());
  return std::min(passed / static_cast<double>(geometry.scan.size()),
                  static_cast<double>(square(factor)));
}

Complex Imaging::of_summing(const Eigen::Vector2<Index>& bins) const {
  if (drifts.empty()) return 1;
  const Vector2 turns =
      bins.cast<double>().cwiseQuotient(point(geometry.scan.rows, geometry.scan.columns));
  Complex sum;
  for (const auto& [down, across] : drifts) {
    const Vector2 left(down - std::round(down), across - std::round(across));
    sum += std::polar(1.0, -2 * kPi * turns.dot(left));
  }
  return sum / static_cast<double>(drifts.size());
}

Picture make_picture(const Imaging& given) {
  const Geometry geometry = given.geometry.strained(given.model);
  // The other methods are as they were published, and know nothing of the instrument.
  const Model model = is_solved(given.options.method) ? given.model : given.model.ideal();
  const Imaging job{given.context,     given.backend,         geometry,      model,
                    given.factor,      given.aperture_radius, given.options, given.drifts,
                    given.unexplained, given.has_lattice};
  Picture picture = across_defoci(job);
  filter(job, picture.phase);
  filter(job, picture.amplitude);
  return picture;
}

}  // namespace assay::ssb
