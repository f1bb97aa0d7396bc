#include "msrm/survey/cohort.h"

#include "core/numbers.h"
#include "msrm/cpu/products.h"
#include "msrm/random.h"

namespace assay::msrm {
namespace {

constexpr Index kMostSignals = 10;
constexpr Index kSparePaths = 4;
constexpr int kFirstRefinements = 10;
constexpr int kLaterRefinements = 4;
constexpr Index kHeldOutBlocks = 16;  // of which every fourth is held out
constexpr double kAsGood = 0.98;
constexpr double kLeastAgreement = 0.05;
constexpr double kMostNodesForARow = 8;

}  // namespace

Cohort::Cohort(std::vector<const Principal*> members, Index factors, Context& context)
    : members_(std::move(members)), factors_(factors), pieces_(members_.size()) {
  place_on_grid(context);
  MatrixXd signals;
  if (members_.size() > 1) {
    find_shared_paths(context);
    signals = shared_.leftCols(std::min(shared_.cols(), kMostSignals));
  } else {
    const Principal& only = *members_[0];
    const Index wanted = only.forward.rows() <= narrow_width(1)
                             ? only.rank()
                             : std::clamp<Index>(factors, 3, kMostSignals);
    signals.setZero(length_, std::min(wanted, only.rank()));
    for (const auto& [first, scores] : pieces_[0])
      signals.middleRows(first, scores.rows()) = scores.leftCols(signals.cols());
  }
  for (auto& [run, course] : courses)
    course.values = signals.middleRows(firsts_.at(run), course.values.rows());
}

void Cohort::place_on_grid(Context& context) {
  std::map<Index, std::vector<const Principal::Piece*>> by_run;
  for (const Principal* member : members_) {
    for (const Principal::Piece& piece : member->pieces) by_run[piece.run].push_back(&piece);
  }
  for (const auto& [run, pieces] : by_run) {
    Interval span{INFINITY, -INFINITY};
    std::vector<double> steps;
    double most_rows = 0;
    for (const Principal::Piece* piece : pieces) {
      span = {std::min(span[0], piece->times.front()), std::max(span[1], piece->times.back())};
      steps.push_back(typical_step(piece->times));
      most_rows = std::max(most_rows, static_cast<double>(piece->times.size()));
    }
    const double duration = span[1] - span[0];
    const double step =
        std::max({median(steps), duration / (kMostNodesForARow * most_rows), 1e-12});
    const Index count = std::llround(duration / step) + 1;
    courses[run] = {span[0], step, MatrixXd(count, 0)};
    firsts_[run] = std::exchange(length_, length_ + count);
  }
  context.for_each(std::ssize(members_), [&](Index m) {
    for (const auto& [run, times, scores] : members_[m]->pieces) {
      const Course& course = courses.at(run);
      const std::vector<double> grid = course.times();
      const auto node = [&](double time) {
        return std::llround((time - course.start) / course.step);
      };
      const Index first = node(times.front());
      const auto own = std::span(grid).subspan(first, node(times.back()) - first + 1);
      pieces_[m].push_back({firsts_.at(run) + first, resample_linearly(times, scores, own)});
    }
  });
}

Index Cohort::rank(Index member) const { return std::min(rank_, members_[member]->rank()); }

double Cohort::softening(Index member) const {
  const Principal& own = *members_[member];
  return own.rank() > narrow_width(factors_) || own.forward.rows() > narrow_width(factors_)
             ? own.powers[std::min(std::max(rank(member) / 2, factors_), own.rank() - 1)]
             : 0;
}

MatrixXd Cohort::weights(Index member, const MatrixXd& paths) const {
  const Index count = rank(member);
  MatrixXd sum = MatrixXd::Zero(count, paths.cols());
  double rows = 0;
  for (const auto& [first, scores] : pieces_[member]) {
    sum += cpu::inner_products(scores.leftCols(count), paths.middleRows(first, scores.rows()));
    rows += static_cast<double>(scores.rows());
  }
  const VectorXd powers = members_[member]->powers.head(count).array() + softening(member);
  return (rows * powers).cwiseInverse().asDiagonal() * sum;
}

Matrices Cohort::echoes(Index member, const MatrixXd& paths) const {
  const MatrixXd own = weights(member, paths);
  Matrices all;
  for (const Piece& piece : pieces_[member])
    all.push_back(cpu::product(piece.scores.leftCols(own.rows()), own));
  return all;
}

MatrixXd Cohort::summed_echoes(const MatrixXd& paths, Context& context) const {
  MatrixXd sum = MatrixXd::Zero(paths.rows(), paths.cols());
  context.fold_in_order(
      std::ssize(members_), [&](Index m) { return echoes(m, paths); },
      [&](Index m, const Matrices& own) {
        for (std::size_t i = 0; i < own.size(); ++i)
          sum.middleRows(pieces_[m][i].first, own[i].rows()) += own[i];
      });
  return sum;
}

void Cohort::refine(MatrixXd& paths, const VectorXd& used, int steps, Context& context) const {
  for (int step = 0; step < steps; ++step) {
    const MatrixXd basis = balanced_basis(used.asDiagonal() * paths);
    const MatrixXd image = used.asDiagonal() * summed_echoes(basis, context);
    const MatrixXd turn = symmetric_spectrum(cpu::inner_products(basis, image)).vectors;
    paths = cpu::product(image, MatrixXd(turn.rowwise().reverse()));
  }
}

VectorXd Cohort::agreement(const MatrixXd& paths, const VectorXd& used, Context& context) const {
  const MatrixXd total = summed_echoes(paths, context);
  // By path: the sums of own times others, of own squared, and of others squared.
  using Sums = Eigen::Array<double, 3, Eigen::Dynamic>;
  Sums sums = Sums::Zero(3, paths.cols());
  context.fold_in_order(
      std::ssize(members_),
      [&](Index m) {
        Sums part = Sums::Zero(3, paths.cols());
        for (std::size_t i = 0; const MatrixXd& echo : echoes(m, paths)) {
          const Index first = pieces_[m][i++].first;
          const auto gate = used.segment(first, echo.rows()).asDiagonal();
          const Eigen::ArrayXXd own = gate * echo;
          const Eigen::ArrayXXd others = gate * (total.middleRows(first, echo.rows()) - echo);
          part.row(0) += (own * others).colwise().sum();
          part.row(1) += own.square().colwise().sum();
          part.row(2) += others.square().colwise().sum();
        }
        return part;
      },
      [&](Index, const Sums& part) { sums += part; });
  return (sums.row(0) / ((sums.row(1) * sums.row(2)).sqrt() + 1e-300)).transpose();
}

void Cohort::find_shared_paths(Context& context) {
  Index most = 0;
  Index total = 0;
  for (const Principal* member : members_) {
    most = std::max(most, member->rank());
    total += member->rank();
  }
  VectorXd trained(length_);
  for (Index row = 0; row < length_; ++row)
    trained[row] = row * kHeldOutBlocks / length_ % 4 == 2 ? 0 : 1;
  const Index wanted = std::min({factors_, total, length_});

  struct Trial {
    Index rank;
    MatrixXd paths;
    VectorXd agreement;
    [[nodiscard]] double score() const { return agreement.cwiseMax(0).squaredNorm(); }
  };
  std::vector<Trial> trials;
  MatrixXd paths = Random(0).normals(length_, std::min({wanted + kSparePaths, total, length_}));
  for (rank_ = narrow_width(factors_); trials.empty() || trials.back().rank < most; rank_ *= 2) {
    refine(paths, trained, trials.empty() ? kFirstRefinements : kLaterRefinements, context);
    trials.push_back(
        {rank_, paths, agreement(paths.leftCols(wanted), 1 - trained.array(), context)});
  }
  const double best = std::ranges::max(trials, {}, &Trial::score).score();
  const Trial& chosen = *std::ranges::find_if(
      trials, [&](const Trial& trial) { return trial.score() >= kAsGood * best; });
  rank_ = chosen.rank;
  paths = chosen.paths;
  refine(paths, VectorXd::Ones(length_), kLaterRefinements, context);
  Index held = wanted;
  while (held > 1 && chosen.agreement[held - 1] < kLeastAgreement) --held;
  shared_ = balanced_basis(paths.leftCols(held));
}

MatrixXd Cohort::own_covariance(Index member) const {
  const Principal& own = *members_[member];
  const Index count = rank(member);
  MatrixXd gram = 1e-12 * MatrixXd::Identity(shared_.cols(), shared_.cols());
  MatrixXd cross = MatrixXd::Zero(shared_.cols(), count);
  double others = 0;
  for (const auto& [run, times, scores] : own.pieces) {
    const Course& course = courses.at(run);
    const MatrixXd paths = resample_linearly(
        course.times(), shared_.middleRows(firsts_.at(run), course.values.rows()), times);
    gram += cpu::inner_products(paths, paths);
    cross += cpu::inner_products(paths, scores.leftCols(count));
    const auto is_there = [&run = run](const Principal* other) {
      return position(other->pieces, run, &Principal::Piece::run) < std::ssize(other->pieces);
    };
    others += static_cast<double>((std::ranges::count_if(members_, is_there) - 1) * paths.rows());
  }
  const auto rows = static_cast<double>(own.rows);
  MatrixXd covariance = -cpu::inner_products(cross, solve_positive(gram, cross)) / rows;
  covariance.diagonal() += (1 + 1e-9) * own.powers.head(count);

  // The paths hold a share of this member's noise, which the regression took for signal.
  const MatrixXd along = weights(member, shared_);
  const MatrixXd spread = cpu::product(covariance, along);
  MatrixXd overlap = cpu::inner_products(along, spread);
  overlap.diagonal().array() += 1e-6 * overlap.trace() + 1e-300;
  cpu::add_product(1 / std::max(others / rows, 1.0), spread,
                   solve_positive(overlap, spread.transpose()), covariance);
  return covariance;
}

}  // namespace assay::msrm
