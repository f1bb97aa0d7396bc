#include "stem/spectrum_view.h"

#include <cmath>
#include <numeric>

#include "core/fft.h"
#include "core/numbers.h"

namespace assay::stem {

Image<std::complex<double>> tapered_spectrum(const Image<float>& image, Index longest_side) {
  const Shape shape{std::min(image.shape.rows, longest_side),
                    std::min(image.shape.columns, longest_side)};
  const auto hann = [](Index i, Index length) {
    return square(std::sin(kPi * (static_cast<double>(i) + 0.5) / static_cast<double>(length)));
  };
  const double mean = std::accumulate(image.values.begin(), image.values.end(), 0.0) /
                      static_cast<double>(image.shape.size());
  std::vector<double> across(shape.columns);
  for (Index column = 0; column < shape.columns; ++column)
    across[column] = hann(column, shape.columns);
  Image<std::complex<double>> spectrum(shape);
  for (Index row = 0; row < shape.rows; ++row) {
    const float* line = &image(row + (image.shape.rows - shape.rows) / 2,
                               (image.shape.columns - shape.columns) / 2);
    const double down = hann(row, shape.rows);
    for (Index column = 0; column < shape.columns; ++column)
      spectrum(row, column) = down * across[column] * (line[column] - mean);
  }
  Fft<double>::plane(shape, shape.columns, FftSign::forward)(spectrum.values.data());
  return spectrum;
}

Image<float> draw_spectrum(const Image<float>& image, Index longest_side,
                           std::array<double, 2> shares) {
  const Image<std::complex<double>> spectrum = tapered_spectrum(image, longest_side);
  const Shape shape = spectrum.shape;
  const auto cropped = [](Index length, double share) {
    return std::max(1L, std::lround(std::min(share, 1.0) * static_cast<double>(length)));
  };
  Image<float> shown({cropped(shape.rows, shares[0]), cropped(shape.columns, shares[1])});
  for (Index row = 0; row < shown.shape.rows; ++row) {
    for (Index column = 0; column < shown.shape.columns; ++column) {
      shown(row, column) = static_cast<float>(
          std::sqrt(std::norm(spectrum(wrap(row - shown.shape.rows / 2, shape.rows),
                                       wrap(column - shown.shape.columns / 2, shape.columns)))));
    }
  }
  // Below about the noise the scale is linear, so that the empty corners do not take up its range.
  const double floor = std::max(quantile({shown.values.begin(), shown.values.end()}, 0.75), 1e-30);
  for (float& value : shown.values) value = static_cast<float>(std::log1p(value / floor));
  return shown;
}

}  // namespace assay::stem
