#include "msrm/survey/link.h"

#include "core/fft.h"
#include "core/numbers.h"
#include "msrm/cpu/products.h"
#include "msrm/random.h"

namespace assay::msrm {
namespace {

constexpr double kUsualReachS = 15;
constexpr double kReachInSteps = 10;
constexpr double kReachesInARun = 3;
constexpr double kMostResolutionsInReach = 30;
constexpr Index kLeastOverlap = 24;  // in samples
constexpr double kShiftedPieces = 6;

struct Overlap {
  const Course* early;
  const Course* late;
  Interval span;
};

// Means over two steps, centred on each of `count` times a step apart.
MatrixXd resample(const Course& course, double start, double step, Index count) {
  const Index rows = course.values.rows();
  MatrixXd sums = MatrixXd::Zero(rows + 1, course.values.cols());
  for (Index row = 0; row < rows; ++row) sums.row(row + 1) = sums.row(row) + course.values.row(row);
  const std::vector<double> edges =
      Course{course.start - course.step / 2, course.step, MatrixXd(rows + 1, 0)}.times();
  std::vector<double> ends = Course{start - step, step, MatrixXd(count + 2, 0)}.times();
  for (double& end : ends) end = std::clamp(end, edges.front(), edges.back());
  const MatrixXd at_ends = resample_linearly(edges, sums, ends);
  const VectorXd widths = view(ends).tail(count) - view(ends).head(count);
  const MatrixXd means =
      widths.cwiseInverse().asDiagonal() * (at_ends.bottomRows(count) - at_ends.topRows(count));
  return means.rowwise() - means.colwise().mean();
}

void make_orthonormal(Matrices& runs) {
  MatrixXd gram = MatrixXd::Zero(runs[0].cols(), runs[0].cols());
  for (const MatrixXd& run : runs) gram += cpu::inner_products(run, run);
  auto [powers, turn] = symmetric_spectrum(gram);
  for (Index i = 0; i < powers.size(); ++i)
    turn.col(i) *= powers[i] > 1e-10 * powers.maxCoeff() ? 1 / std::sqrt(powers[i]) : 0;
  for (MatrixXd& run : runs) run = cpu::product(run, turn);
}

// Slow noise leaves few independent samples, so both sides are whitened in time. One filter serves
// both, which keeps every delay as it is.
void flatten(std::array<Matrices, 2>& sides) {
  constexpr double kDamping = 1.02;
  Eigen::Array3d moments = Eigen::Array3d::Zero();
  for (Matrices& runs : sides) {
    make_orthonormal(runs);
    for (const MatrixXd& run : runs) {
      for (const Index k : {0, 1, 2}) {
        const Index count = run.rows() - 2 * k;
        moments[k] += run.topRows(count).cwiseProduct(run.bottomRows(count)).sum() / run.cols();
      }
    }
  }
  const double zero = kDamping * moments[0] + 1e-100;
  const double second =
      (zero * moments[2] - square(moments[1])) / (square(zero) - square(moments[1]));
  const double first = moments[1] * (1 - second) / zero;
  for (Matrices& runs : sides) {
    for (MatrixXd& run : runs) {
      const Index count = run.rows() - 4;
      const MatrixXd flat =
          run.bottomRows(count) - first * run.middleRows(2, count) - second * run.topRows(count);
      run = flat.rowwise() - flat.colwise().mean();
    }
    make_orthonormal(runs);
  }
}

// A piece of one run's early signals, against all of its late ones, around the circle.
class ShiftedPiece {
 public:
  ShiftedPiece(const MatrixXd& early, const MatrixXd& late, Index first, Index end, Index shifts,
               Random& random)
      : backward_(Fft<double>::line(late.rows(), FftSign::backward)), offsets_(shifts + 1) {
    const Fft<double> forward = Fft<double>::line(late.rows(), FftSign::forward);
    const auto transform = [&](Eigen::MatrixXcd values) {
      Eigen::MatrixXcd spectra(values.rows(), values.cols());
      for (Index j = 0; j < values.cols(); ++j) forward(&values(0, j), &spectra(0, j));
      return spectra;
    };
    MatrixXd piece = MatrixXd::Zero(early.rows(), early.cols());
    piece.middleRows(first, end - first) = early.middleRows(first, end - first);
    early_ = transform(piece / static_cast<double>(late.rows())).conjugate();
    late_ = transform(late);
    for (Index s = 1; s <= shifts; ++s) offsets_[s] = random.seed() % late.rows();
  }

  // `sums` is delay by shift, and the first shift is none.
  void add_products(Index i, Index j, MatrixXd& sums) const {
    const Index length = late_.rows();
    Eigen::VectorXcd spectrum = early_.col(i).cwiseProduct(late_.col(j));
    Eigen::VectorXcd products(length);
    backward_(spectrum.data(), products.data());
    VectorXd unrolled(length + sums.rows());
    for (Index k = 0; k < unrolled.size(); ++k)
      unrolled[k] = products[wrap(k - sums.rows() / 2, length)].real();
    for (Index s = 0; s < sums.cols(); ++s)
      sums.col(s) += unrolled.segment(offsets_[s], sums.rows());
  }

 private:
  Fft<double> backward_;
  Eigen::MatrixXcd early_;
  Eigen::MatrixXcd late_;
  std::vector<Index> offsets_;
};

}  // namespace

double usual_reach(const Signals& signals) {
  double coarsest = 0;
  double longest = 0;
  for (const auto& [modality, courses] : signals) {
    for (const auto& [run, course] : courses) {
      coarsest = std::max(coarsest, course.step);
      longest = std::max(longest, course.end() - course.start);
    }
  }
  return std::min(std::max(kUsualReachS, kReachInSteps * coarsest), longest / kReachesInARun);
}

Link::Link(const Courses& early, const Courses& late, double reach_s, Index shifts) {
  std::vector<Overlap> overlaps;
  std::vector<double> steps;
  double longest = 0;
  for (const auto& [run, one] : early) {
    if (!late.contains(run)) continue;
    const Course& other = late.at(run);
    const Interval span{std::max(one.start, other.start), std::min(one.end(), other.end())};
    overlaps.push_back({&one, &other, span});
    steps.push_back(std::max(one.step, other.step));
    longest = std::max(longest, span[1] - span[0]);
  }
  if (longest == 0) return;
  reach_s = std::min(reach_s, longest / kReachesInARun);
  step_ = std::max(median(steps), reach_s / kMostResolutionsInReach) / 2;

  std::map<std::pair<Index, Index>, std::array<Matrices, 2>> by_cohorts;
  double total = 0;
  for (const auto& [one, other, span] : overlaps) {
    const auto count = static_cast<Index>((span[1] - span[0]) / step_) + 1;
    if (count < kLeastOverlap) continue;
    auto& sides = by_cohorts[{one->cohort, other->cohort}];
    sides[0].push_back(resample(*one, span[0], step_, count));
    sides[1].push_back(resample(*other, span[0], step_, count));
    total += static_cast<double>(count);
  }
  if (by_cohorts.empty()) return;

  reach_ = std::max<Index>(std::llround(reach_s / step_), 1);
  MatrixXd scores = MatrixXd::Zero(2 * reach_ + 1, shifts + 1);
  Random random(0);
  for (auto& [cohorts, sides] : by_cohorts) {
    flatten(sides);
    double rows = 0;
    for (const MatrixXd& run : sides[0]) rows += static_cast<double>(run.rows());
    std::vector<ShiftedPiece> pieces;
    for (std::size_t run = 0; run < sides[0].size(); ++run) {
      const Index length = sides[0][run].rows();
      const Index count =
          shifts > 0 ? static_cast<Index>(std::ceil(kShiftedPieces * length / rows)) : 1;
      for (Index k = 0; k < count; ++k)
        pieces.emplace_back(sides[0][run], sides[1][run], k * length / count,
                            (k + 1) * length / count, shifts, random);
    }
    MatrixXd sums(scores.rows(), scores.cols());
    for (Index i = 0; i < sides[0][0].cols(); ++i) {
      for (Index j = 0; j < sides[1][0].cols(); ++j) {
        sums.setZero();
        for (const ShiftedPiece& piece : pieces) piece.add_products(i, j, sums);
        scores += rows / total * sums.cwiseAbs2();
      }
    }
  }
  scores_ = scores.col(0);
  by_chance_ = scores.rightCols(shifts).colwise().maxCoeff();
}

std::vector<Link::Peak> Link::peaks() const {
  if (scores_.size() == 0) return {};
  const double level = median(to_vector(scores_));
  const Index last = scores_.size() - 1;
  std::vector<Peak> all;
  for (Index i = 0; i <= last; ++i) {
    if ((i > 0 && scores_[i - 1] >= scores_[i]) || (i < last && scores_[i + 1] > scores_[i]))
      continue;
    const bool at_edge = i == 0 || i == last;
    const double offset = at_edge ? 0
                                  : (scores_[i - 1] - scores_[i + 1]) /
                                        (2 * (scores_[i - 1] - 2 * scores_[i] + scores_[i + 1]));
    all.push_back(
        {step_ * (static_cast<double>(i - reach_) + offset), scores_[i] - level, at_edge});
  }
  std::ranges::stable_sort(all, std::greater(), &Peak::prominence);
  return all;
}

double Link::p_value(double delay, double tolerance) const {
  double best = 0;
  for (Index i = 0; i < scores_.size(); ++i) {
    if (std::abs(step_ * static_cast<double>(i - reach_) - delay) <= tolerance)
      best = std::max(best, scores_[i]);
  }
  return static_cast<double>((by_chance_.array() >= best).count() + 1) /
         static_cast<double>(by_chance_.size() + 1);
}

}  // namespace assay::msrm
