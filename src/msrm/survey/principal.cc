#include "msrm/survey/principal.h"

#include "msrm/cpu/products.h"
#include "msrm/random.h"

namespace assay::msrm {
namespace {

constexpr double kLeastPrincipalPower = 1e-10;

MatrixXd gram_of_rows(const MatrixXd& rows) {
  MatrixXd gram = MatrixXd::Zero(rows.rows(), rows.rows());
  cpu::add_lower_outer(1, rows, rows, gram);
  return gram.selfadjointView<Eigen::Lower>();
}

// Of a matrix that is feature by row. Random sums of the rows are enough: a power step doubles the
// time, and predicts no better.
MatrixXd leading_span(const MatrixXd& values, Index width) {
  if (width == values.rows()) return MatrixXd::Identity(width, width);
  MatrixXd span = MatrixXd::Zero(values.rows(), width);
  Random random(0);
  for (Index row = 0; row < values.cols(); ++row)
    span.col(row % width) += random.normal() * values.col(row);
  return balanced_basis(span);
}

}  // namespace

MatrixXd balanced_basis(const MatrixXd& columns) {
  MatrixXd gram = cpu::inner_products(columns, columns);
  gram.diagonal().array() += 1e-13 * gram.trace() + 1e-300;
  const MatrixXd unit = MatrixXd::Identity(gram.rows(), gram.rows());
  return cpu::product(columns, solve_lower_transposed(cholesky(gram), unit));
}

Principal::Principal(const Catalog& catalog, const Catalog::Pair& pair, const Scaling& scaling,
                     const std::vector<Index>& kept, Index most, bool by_run) {
  for (const Index index : pair.streams)
    rows += std::ranges::count_if(catalog.entries[index].counts, [](Index n) { return n > 0; });
  const VectorXd mean = view(scaling.mean)(kept);
  const VectorXd gain = view(scaling.scale)(kept).cwiseInverse();
  MatrixXd values(kept.size(), rows);
  for (Index next = 0; const Index index : pair.streams) {
    const Catalog::Entry& entry = catalog.entries[index];
    const Stream& stream = entry.stream;
    Piece& piece = pieces.emplace_back(Piece{entry.run});
    for (Index row = 0; row < std::ssize(stream.times); ++row) {
      if (entry.counts[row] == 0) continue;
      piece.times.push_back(stream.times[row]);
      const double* given = &stream.values[row * stream.features];
      bool is_whole = true;
      if (entry.counts[row] == mean.size() && mean.size() == stream.features) {
        values.col(next++) = (view({given, kept.size()}) - mean).cwiseProduct(gain);
        continue;
      }
      for (Index j = 0; j < mean.size(); ++j) {
        const bool observed = stream.observed(row, kept[j]);
        values(j, next) = observed ? (given[kept[j]] - mean[j]) * gain[j] : 0;
        is_whole &= observed;
      }
      rows_with_holes += is_whole ? 0 : 1;
      ++next;
    }
    auto own = values.middleCols(next - std::ssize(piece.times), std::ssize(piece.times));
    if (by_run) own.colwise() -= VectorXd(own.rowwise().mean());
  }
  const auto count = static_cast<double>(rows);
  variances.setZero(values.rows());
  for (const auto column : values.colwise()) variances += column.cwiseAbs2() / count;

  const MatrixXd span = leading_span(values, std::min({most, values.rows(), rows}));
  // Component by row, since products run quickest down the columns of a small left factor.
  MatrixXd scores = cpu::product(MatrixXd(span.transpose()), values);
  const auto [rising, vectors] = symmetric_spectrum(gram_of_rows(scores) / count);
  const Index found = (rising.array() > kLeastPrincipalPower * rising.maxCoeff()).count();
  const MatrixXd turn = vectors.rightCols(found).rowwise().reverse();
  powers = rising.tail(found).reverse();
  forward = cpu::product(span, turn);
  scores = cpu::product(MatrixXd(turn.transpose()), scores);
  MatrixXd moments = MatrixXd::Zero(found, values.rows());
  cpu::add_outer(1 / count, scores, values, moments);
  back = moments.transpose() * powers.cwiseInverse().asDiagonal();
  for (Index first = 0; Piece & piece : pieces) {
    piece.scores = scores.middleCols(first, std::ssize(piece.times)).transpose();
    first += piece.scores.rows();
  }
}

}  // namespace assay::msrm
