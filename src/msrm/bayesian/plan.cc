#include "msrm/bayesian/plan.h"

#include "msrm/cpu/products.h"

namespace assay::msrm::bayesian {

VectorXd Plan::coefficients(const Covariance& covariance) const {
  std::vector<double> values;
  values.reserve(entries.size());
  for (const auto& [late, early, gap] : entries) values.push_back(covariance.at(late, early, gap));
  VectorXd all = VectorXd::Zero(coefficient_count);
  for (const Term& term : terms) all[term.coefficient] += term.weight * values[term.entry];
  for (const TailTerm& term : tails) {
    const auto [mass, first] = covariance.tail(term.modality, term.side, term.distance);
    all[term.coefficient] += term.weights[0] * mass + term.weights[1] * first;
  }
  return all;
}

void Plan::add_slopes(const VectorXd& weights, Covariance::Slopes& slopes) const {
  std::vector<double> by_entry(entries.size());
  for (const Term& term : terms) by_entry[term.entry] += term.weight * weights[term.coefficient];
  for (std::size_t i = 0; i < entries.size(); ++i)
    slopes.add(entries[i].late, entries[i].early, entries[i].gap, by_entry[i]);
  for (const TailTerm& term : tails) {
    const double weight = weights[term.coefficient];
    slopes.add_tail(term.modality, term.side, term.distance,
                    {weight * term.weights[0], weight * term.weights[1]});
  }
}

void Plan::add_quadratic_slopes(const VectorXd& coefficients, const MatrixXd& x, double scale,
                                VectorXd& slopes) const {
  // Node by factor. The state's rows sum what all later nodes hold.
  Matrices fronts(steps.size());
  MatrixXd state = MatrixXd::Zero(2, x.rows());
  for (Index s = std::ssize(steps) - 1; s >= 0; --s) {
    const Step& step = steps[s];
    MatrixXd& front = fronts[s];
    front.resize(step.size(), x.rows());
    for (Index i = 0; i + 2 < step.size(); ++i) front.row(i) = x.col(step.nodes[i]);
    front.bottomRows(2) = state;
    state.setZero();
    for (Index link = step.first_link; const Index place : step.entering) {
      state.row(0) += coefficients[link++] * front.row(place);
      state.row(1) += coefficients[link++] * front.row(place);
    }
  }
  // Now the derivative by the state's rows, which sums what all earlier nodes hold.
  state.setZero();
  for (std::size_t s = 0; s < steps.size(); ++s) {
    const Step& step = steps[s];
    const MatrixXd& front = fronts[s];
    for (Index link = step.first_link; const Index place : step.entering) {
      slopes[link++] += scale * state.row(0).dot(front.row(place));
      slopes[link++] += scale * state.row(1).dot(front.row(place));
    }
    const auto pivots = front.topRows(step.pivots);
    Eigen::Map<MatrixXd> by_coupling(&slopes[step.first_coupling], step.size(), step.pivots);
    cpu::add_outer(2 * scale, front, pivots, by_coupling);
    by_coupling.diagonal() -= scale * pivots.rowwise().squaredNorm();

    const Eigen::Map<const MatrixXd> couplings(&coefficients[step.first_coupling], step.size(),
                                               step.pivots);
    const Eigen::Map<const Eigen::Matrix2d> transition(
        &coefficients[step.first_link + 2 * std::ssize(step.entering) - 4]);
    state = (transition.transpose().lazyProduct(state) +
             2 * couplings.bottomRows(2).lazyProduct(pivots))
                .eval();
  }
}

}  // namespace assay::msrm::bayesian
