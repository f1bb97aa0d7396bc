#include "assay/msrm/scores.h"

#include <cmath>

#include "msrm/algebra.h"
#include "msrm/catalog.h"
#include "msrm/cpu/products.h"

namespace assay::msrm {
namespace {

constexpr double kTie = 1e-12;
constexpr Index kQueryBlock = 64;

// Centred column by column and scaled to unit length, or NaN if nothing is left of it.
VectorXd direction(const MatrixXd& values) {
  const double largest = values.cwiseAbs().maxCoeff();
  const MatrixXd scaled = values / largest;
  const VectorXd centered = (scaled.rowwise() - scaled.colwise().mean()).reshaped();
  return centered / (centered.norm() > 1e-12 * scaled.norm() ? centered.norm() : NAN);
}

// The participants' values, with zero wherever any of them is masked.
struct Group {
  explicit Group(const Data& participants) {
    if (participants.size() < 2) reject("This needs at least two participants.");
    validate(participants);
    const Stream& first = participants.front();
    common.setConstant(std::ssize(first.times), first.features, true);
    for (const Stream& stream : participants) {
      if (stream.features != first.features || !std::ranges::equal(stream.times, first.times)) {
        reject("The participants '{}' and '{}' must have the same times and features.",
               first.participant, stream.participant);
      }
      for (Index row = 0; row < common.rows(); ++row) {
        for (Index f = 0; f < common.cols(); ++f) common(row, f) &= stream.observed(row, f);
      }
    }
    for (const Stream& stream : participants) {
      const Eigen::Map<const RowMajor> raw(stream.values.data(), common.rows(), common.cols());
      values.emplace_back(common.select(raw, 0));
    }
  }

  [[nodiscard]] MatrixXd sum_without(Index participant) const {
    MatrixXd sum = MatrixXd::Zero(common.rows(), common.cols());
    for (Index i = 0; i < std::ssize(values); ++i) {
      if (i != participant) sum += values[i];
    }
    return sum;
  }

  Eigen::ArrayXX<bool> common;
  std::vector<MatrixXd> values;
};

MatrixXd windows(const MatrixXd& values, const std::vector<Index>& starts, Index size,
                 bool center_each_feature) {
  MatrixXd all(size * values.cols(), starts.size());
  for (Index i = 0; i < all.cols(); ++i) {
    const MatrixXd window = values.middleRows(starts[i], size);
    all.col(i) = direction(center_each_feature ? window : MatrixXd(window.reshaped()));
  }
  return all;
}

}  // namespace

Scores score_prediction(const Stream& truth, std::span<const double> predicted) {
  const Index rows = std::ssize(truth.times);
  if (predicted.size() != truth.values.size() || std::ssize(predicted) != rows * truth.features ||
      (!truth.mask.empty() && truth.mask.size() != predicted.size()))
    reject("The prediction does not have the shape of {}.", describe(truth));
  Scores scores;
  Flags used(rows);
  for (Index f = 0; f < truth.features; ++f) {
    std::vector<double> seen;
    std::vector<double> guessed;
    for (Index row = 0; row < rows; ++row) {
      if (!truth.observed(row, f)) continue;
      used[row] = 1;
      seen.push_back(truth.values[row * truth.features + f]);
      guessed.push_back(predicted[row * truth.features + f]);
    }
    const double error = (view(seen) - view(guessed)).squaredNorm();
    if (!std::isfinite(error)) reject("A scored entry of {} is not finite.", describe(truth));
    scores.mse += error;
    scores.observations += std::ssize(seen);
    const double r = seen.empty() ? NAN : direction(view(seen)).dot(direction(view(guessed)));
    const bool varies = !seen.empty() && direction(view(seen)).allFinite();
    scores.undefined_correlations += std::isnan(r) ? 1 : 0;
    scores.undefined_r2 += varies ? 0 : 1;
    if (!std::isnan(r)) scores.correlation += std::clamp(r, -1.0, 1.0);
    if (varies) scores.r2 += 1 - error / (view(seen).array() - view(seen).mean()).square().sum();
  }
  scores.correlation /= static_cast<double>(truth.features - scores.undefined_correlations);
  scores.r2 /= static_cast<double>(truth.features - scores.undefined_r2);
  scores.mse /= static_cast<double>(scores.observations);
  scores.timestamps = std::ranges::count(used, 1);
  return scores;
}

Matrix temporal_isc(const Data& participants) {
  const Group group(participants);
  Matrix correlations({std::ssize(participants), group.common.cols()}, NAN);
  for (Index i = 0; i < correlations.shape.rows; ++i) {
    const MatrixXd others = group.sum_without(i);
    for (Index f = 0; f < others.cols(); ++f) {
      std::vector<Index> rows;
      for (Index row = 0; row < others.rows(); ++row) {
        if (group.common(row, f)) rows.push_back(row);
      }
      if (rows.size() < 3) continue;
      const double r = direction(group.values[i](rows, f)).dot(direction(others(rows, f)));
      correlations(i, f) = std::clamp(r, -1.0, 1.0);
    }
  }
  return correlations;
}

SegmentMatches time_segment_matching(const Data& participants, Index window_size,
                                     bool center_each_feature) {
  if (window_size < 3) reject("The window_size must be at least 3, not {}.", window_size);
  const Group group(participants);
  const std::span<const double> times = participants.front().times;
  SegmentMatches matches;
  for (Index row = 0, whole = 0; row < std::ssize(times); ++row) {
    if (row > 1 && std::abs((times[row] - times[row - 1]) / (times[1] - times[0]) - 1) > 1e-6)
      reject("Time-segment matching needs evenly spaced times.");
    whole = group.common.row(row).all() ? whole + 1 : 0;
    if (whole >= window_size) matches.starts.push_back(row + 1 - window_size);
  }
  const std::vector<Index>& starts = matches.starts;
  const Index count = std::ssize(starts);
  const auto rivals = [&](Index i) {
    const Eigen::Map<const Eigen::ArrayX<Index>> all(starts.data(), count);
    return ((all - starts[i]).abs() >= window_size || all == starts[i]).eval();
  };
  for (Index i = 0; i < count; ++i) matches.candidates.push_back(rivals(i).count());
  matches.credit = matches.ties = Matrix({std::ssize(participants), count}, NAN);
  for (Index p = 0; p < std::ssize(participants) && count > 0; ++p) {
    const MatrixXd queries = windows(group.values[p], starts, window_size, center_each_feature);
    const MatrixXd targets =
        windows(group.sum_without(p), starts, window_size, center_each_feature);
    MatrixXd block;
    for (Index i = 0; i < count; ++i) {
      if (i % kQueryBlock == 0)
        block =
            cpu::inner_products(targets, queries.middleCols(i, std::min(kQueryBlock, count - i)));
      const Eigen::ArrayXd scores = rivals(i).select(block.col(i % kQueryBlock).array(), -2);
      if (matches.candidates[i] < 2 || scores.hasNaN()) continue;
      const double bar = scores.maxCoeff() - kTie;
      matches.ties(p, i) = static_cast<double>((scores >= bar).count());
      matches.credit(p, i) = scores[i] >= bar ? 1 / matches.ties(p, i) : 0;
    }
  }
  return matches;
}

}  // namespace assay::msrm
