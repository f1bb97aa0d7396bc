#include "ssb/image/families.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/pixel_grid.h"
#include "ssb/reference/overlap.h"
#include "stem/optics/blur.h"

namespace assay::ssb {
namespace {

// From one node to the next: the most that any fringe turns, and the most in aperture radii.
constexpr double kNodeTurn = 0.6;
constexpr double kNodePitch = 0.025;
constexpr Index kLeastStride = 3;
constexpr Index kMostTabulatedColumns = 18;
// The transfer is a cone about the origin, and so is not interpolated this many nodes from there.
constexpr Index kExactNodes = 4;

// What the pixels record of the empty aperture.
double empty_level(const Pixels& pixels, double variance) {
  if (variance == 0) return pixels.sum_aperture(2);
  const Canvas canvas(pixels);
  std::vector<double> lit;
  for (const Vector2& k : canvas.cells.positions) lit.push_back(square(pixels.aperture(k)));
  const Blur blur(variance);
  double sum = 0;
  for (Index down = -kBlurReach; down <= kBlurReach; ++down) {
    for (Index right = -kBlurReach; right <= kBlurReach; ++right) {
      const double weight = blur.taps.at(std::abs(down)) * blur.taps.at(std::abs(right));
      for (const Index place : canvas.places) {
        const Index cell = place + down * canvas.stride + right;
        if (cell >= 0 && cell < std::ssize(lit)) sum += weight * lit[cell];
      }
    }
  }
  return sum;
}

// The fastest that a sideband's phase, or its envelope's, changes with the frequency.
double steepest_turn(const Model& model) {
  constexpr int kSpokes = 24;
  double steepest = 0;
  for (int spoke = 0; spoke < 2 * kSpokes; ++spoke) {
    const auto u = std::polar(spoke < kSpokes ? 1 : 0.6, 2 * kPi * spoke / kSpokes);
    steepest = std::max(
        steepest, reference::Wavefront(model.coefficients, {u.real(), u.imag()}).slope.norm());
  }
  return steepest + std::abs(model.depth) * (1 + model.tilt.norm()) +
         2 * std::sqrt(std::abs(model.spread));
}

}  // namespace

Families::Families(const Imaging& job)
    : geometry_(job.geometry), scan_(job.geometry.scan), fine_(job.shape()) {
  const double passband = geometry_.pixels.aperture.passband();
  // Whether some base, from `low` to `high`, has this fold within reach along an axis.
  const auto reaches = [&](Index offset, Index low, Index high, int axis, Index fine) {
    const Index nearest = std::abs(std::clamp(Index{0}, offset + low, offset + high));
    return 2 * nearest < fine &&
           static_cast<double>(nearest) < passband * geometry_.bins_per_radius(axis);
  };
  for (Index row = -job.factor; row <= job.factor; ++row) {
    for (Index column = -job.factor; column <= job.factor; ++column) {
      const Frequency fold(row * scan_.rows, column * scan_.columns);
      if (reaches(fold[0], -(scan_.rows - 1) / 2, scan_.rows / 2, 0, fine_.rows) &&
          reaches(fold[1], 0, scan_.columns / 2, 1, fine_.columns))
        folds_.push_back(fold);
    }
  }
}

std::array<Index, 2> Families::rows(Index column) const {
  const bool own_mirror = 2 * column % scan_.columns == 0;
  return {column == 0 ? 1 : own_mirror ? 0 : -(scan_.rows - 1) / 2, scan_.rows / 2};
}

void Families::find(const Frequency& base, Family& family) const {
  family.base = base;
  family.members.clear();
  family.frequencies.clear();
  const double passband = geometry_.pixels.aperture.passband();
  const auto place = [&](const Frequency& bins) {
    return (bins[0] < 0 ? bins[0] + fine_.rows : bins[0]) * fine_.columns +
           (bins[1] < 0 ? bins[1] + fine_.columns : bins[1]);
  };
  for (Index fold = 0; fold < std::ssize(folds_); ++fold) {
    const Frequency bins = base + folds_[fold];
    const Vector2 q = geometry_.frequency(bins.cast<double>());
    if (2 * std::abs(bins[0]) >= fine_.rows || 2 * std::abs(bins[1]) >= fine_.columns ||
        q.squaredNorm() >= square(passband))
      continue;
    family.members.push_back({bins, fold, place(bins), place(-bins)});
    family.frequencies.push_back(q);
  }
}

FamilyTransfers::FamilyTransfers(const Imaging& job, const Families& families,
                                 Absorption absorption)
    : job_(job),
      absorption_(absorption),
      kernels_(job.backend.overlaps(job.model)),
      level_(empty_level(job.geometry.pixels, job.model.blur)),
      folds_(std::ssize(families.folds())) {
  const double bin = job.geometry.frequency_steps.colwise().norm().maxCoeff();
  const double pitch = std::min(kNodePitch, kNodeTurn / (2 * steepest_turn(job.model) + 1e-9));
  const auto stride = static_cast<Index>(pitch / bin);
  if (stride < kLeastStride || sides() * folds_ > kMostTabulatedColumns) return;
  // The table takes less memory than a fine spectrum does.
  const Index most_nodes = job.shape().size() / (2 * square(sides() * folds_));
  if (job.geometry.scan.size() / 2 / square(stride) > most_nodes) return;
  stride_ = stride;
  tabulate(families);
}

void FamilyTransfers::find_exactly(std::span<const Vector2> frequencies, Transfer& transfer) const {
  kernels_->find_transfer(frequencies, absorption_, transfer);
  const double share = 1 / level_;
  transfer.products = transfer.products * share;
  transfer.responses = transfer.responses * share;
}

void FamilyTransfers::tabulate(const Families& families) {
  const Shape scan = job_.geometry.scan;
  first_row_ = -round_up(scan.rows / 2, stride_);
  nodes_ = Image<Transfer>({-2 * first_row_ / stride_ + 2, families.columns() / stride_ + 2});
  job_.context.for_each(nodes_.shape.size(), [&](Index node) {
    const Frequency base(first_row_ + node / nodes_.shape.columns * stride_,
                         node % nodes_.shape.columns * stride_);
    std::vector<Vector2> frequencies;
    std::vector<Index> open;
    for (Index fold = 0; fold < folds_; ++fold) {
      const Vector2 q = job_.geometry.frequency((base + families.folds()[fold]).cast<double>());
      if (q.norm() >= job_.geometry.pixels.aperture.passband()) continue;
      frequencies.push_back(q);
      open.push_back(fold);
    }
    Transfer found;
    find_exactly(frequencies, found);
    const Eigen::MatrixXcd zeros = Eigen::MatrixXcd::Zero(sides() * folds_, sides() * folds_);
    Transfer& all = nodes_.values[node] = {zeros, zeros};
    const Index count = std::ssize(open);
    const auto among_all = [&](Index i) { return open[i % count] + i / count * folds_; };
    for (Index a = 0; a < found.products.rows(); ++a) {
      for (Index b = 0; b < found.products.rows(); ++b) {
        all.products(among_all(a), among_all(b)) = found.products(a, b);
        all.responses(among_all(a), among_all(b)) = found.responses(a, b);
      }
    }
  });
}

void FamilyTransfers::find(const Family& family, Transfer& transfer) const {
  if (stride_ == 1 || family.base.cwiseAbs().maxCoeff() < kExactNodes * stride_)
    return find_exactly(family.frequencies, transfer);
  const Index count = family.size();
  transfer.products.setZero(sides() * count, sides() * count);
  transfer.responses.setZero(sides() * count, sides() * count);
  const Frequency from_corner = family.base - Frequency(first_row_, 0);
  const Vector2 part =
      point(from_corner[0] % stride_, from_corner[1] % stride_) / static_cast<double>(stride_);
  for (Index corner = 0; corner < 4; ++corner) {
    const double weight =
        (corner / 2 == 0 ? 1 - part[0] : part[0]) * (corner % 2 == 0 ? 1 - part[1] : part[1]);
    const Transfer& node =
        nodes_(from_corner[0] / stride_ + corner / 2, from_corner[1] / stride_ + corner % 2);
    const auto among_all = [&](Index i) {
      return i < count ? family.members[i].fold : family.members[i - count].fold + folds_;
    };
    for (Index b = 0; b < sides() * count; ++b) {
      for (Index a = 0; a < sides() * count; ++a) {
        transfer.products(a, b) += weight * node.products(among_all(a), among_all(b));
        transfer.responses(a, b) += weight * node.responses(among_all(a), among_all(b));
      }
    }
  }
}

}  // namespace assay::ssb
