#include "simulate/scan_path.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/draws.h"
#include "core/reject.h"

namespace assay::simulate {

ScanPath::ScanPath(const Options& options)
    : shape_(options.scan_shape),
      span_(Eigen::Array2<Index>(shape_.rows - 1, shape_.columns - 1).cast<double>()),
      step_(options.scan_step_A),
      drift_(options.drift_A.data()),
      descan_px_(options.descan_px.data()) {
  require_range("scan step", step_, 0.001, 1000, "angstroms");
  for (const double shift : options.descan_px) require_range("descan", shift, -100, 100, "pixels");
  for (const double drift : options.drift_A) require_range("drift", drift, -1e3, 1e3, "angstroms");
  require_range("line jitter", options.line_jitter_A, 0, 100, "angstroms");
  if (options.line_jitter_A == 0) return;
  std::mt19937_64 random(~options.seed);  // apart from the specimen's draws
  draws::Normal<double> jitter(0, options.line_jitter_A);
  shifts_.resize(shape_.rows);
  for (auto& shift : shifts_) shift = {jitter(random), jitter(random)};
}

Eigen::Array2d ScanPath::steps_from_middle(Index frame) const {
  const Eigen::Array2<Index> cell(frame / shape_.columns, frame % shape_.columns);
  return cell.cast<double>() - span_ / 2;
}

Eigen::Vector2d ScanPath::position(Index frame) const {
  const double elapsed =
      static_cast<double>(frame) / static_cast<double>(std::max<Index>(shape_.size() - 1, 1));
  Eigen::Vector2d place = steps_from_middle(frame).matrix() * step_ - elapsed * drift_;
  if (!shifts_.empty()) place += Eigen::Vector2d(shifts_[frame / shape_.columns].data());
  return place;
}

Eigen::Vector2d ScanPath::descan_px(Index frame) const {
  return descan_px_ * steps_from_middle(frame) / span_.max(1);
}

double ScanPath::radius() const {
  double jitter = 0;
  for (const auto& [row, column] : shifts_) jitter = std::max(jitter, std::hypot(row, column));
  return step_ * span_.matrix().norm() / 2 + drift_.norm() + jitter;
}

}  // namespace assay::simulate
