#include "ssb/reference/detector.h"

#include "stem/optics/blur.h"

namespace assay::ssb::reference {

Detector::Detector(const Canvas& canvas, const Model& model) : canvas_(canvas), model_(model) {
  constexpr double kNegligible = 1e-13;
  const Blur::Taps taps = Blur(model.blur).taps;
  for (Index down = -kBlurReach; down <= kBlurReach; ++down) {
    for (Index right = -kBlurReach; right <= kBlurReach; ++right) {
      const double weight = taps.at(std::abs(down)) * taps.at(std::abs(right));
      if (weight < kNegligible) continue;
      for (Index pixel = 0; pixel < std::ssize(canvas.places); ++pixel) {
        const Index cell = canvas.places[pixel] + down * canvas.stride + right;
        if (cell >= 0 && cell < std::ssize(canvas.cells.positions))
          entries_.push_back({pixel, cell, weight});
      }
    }
  }
}

Eigen::MatrixXcd Detector::sidebands_at(const Vector2& q) const {
  const auto& [positions, aperture] = canvas_.cells;
  Eigen::MatrixXcd terms(positions.size(), 2);
  for (Index cell = 0; cell < terms.rows(); ++cell)
    terms.row(cell) = sidebands(model_, to_scan_axes(model_, positions[cell]), q, aperture);
  return terms;
}

Eigen::MatrixXcd Detector::record(const Eigen::MatrixXcd& on_cells) const {
  Eigen::MatrixXcd sums = Eigen::MatrixXcd::Zero(std::ssize(canvas_.places), on_cells.cols());
  for (Index column = 0; column < sums.cols(); ++column) {
    for (const Entry& entry : entries_)
      sums(entry.pixel, column) += entry.weight * on_cells(entry.cell, column);
  }
  return sums;
}

Eigen::VectorXcd Detector::transposed_record(const Eigen::VectorXcd& on_pixels) const {
  Eigen::VectorXcd sums = Eigen::VectorXcd::Zero(std::ssize(canvas_.cells.positions));
  for (const Entry& entry : entries_) sums[entry.cell] += entry.weight * on_pixels[entry.pixel];
  return sums;
}

}  // namespace assay::ssb::reference
