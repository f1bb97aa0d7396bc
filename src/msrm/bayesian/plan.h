#pragma once

#include <compare>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "assay/msrm/bayesian.h"
#include "msrm/bayesian/covariance.h"

namespace assay::msrm::bayesian {

// A sample of one modality's filtered path. Under correlated noise it is whitened, by taking off
// a multiple of the sample before.
struct Node {
  Index modality;
  double time;
  double gain = 1;
  double previous_time = time;
  double previous_gain = 0;

  auto operator<=>(const Node&) const = default;
};

// The order in which a run's nodes are eliminated, and where their covariances come from.
//
// A sweep in time holds only the nodes whose reach it is crossing. All later nodes depend on the
// eliminated ones through the path's value and slope at the sweep's position, so two state nodes,
// numbered after the real ones, stand in for them.
struct Plan {
  struct Step {
    std::vector<Index> nodes;  // those to eliminate, then the others, then the state
    Index pivots;
    std::vector<Index> carried;   // the places of the last step's other nodes
    std::vector<Index> entering;  // the places of the rest, the state included
    // Where this step's coefficients start: the covariances of its nodes with its pivots, by
    // column, and then two for each entering node, which are its weights on the last state.
    Index first_coupling = 0;
    Index first_link = 0;

    [[nodiscard]] Index size() const { return std::ssize(nodes); }
  };
  struct Entry {
    Index late;
    Index early;
    double gap;
    bool operator==(const Entry&) const = default;
  };
  struct Term {
    Index coefficient;
    Index entry;
    double weight;
  };
  struct TailTerm {
    Index coefficient;
    Index modality;
    Side side;
    double distance;
    std::array<double, 2> weights;
  };

  [[nodiscard]] VectorXd coefficients(const Covariance& covariance) const;

  // Adds the derivatives of the sum of `weights` times the coefficients.
  void add_slopes(const VectorXd& weights, Covariance::Slopes& slopes) const;

  // Adds `scale` times the derivatives of tr(x 𝐊 xᵀ) by the coefficients; `x` is factor by node.
  void add_quadratic_slopes(const VectorXd& coefficients, const MatrixXd& x, double scale,
                            VectorXd& slopes) const;

  // With a GPU, the grouped form is one step, which is factored there.
  std::optional<Gpu> gpu;
  Index nodes = 0;
  Index coefficient_count = 0;
  std::vector<Step> steps;
  std::vector<Entry> entries;  // distinct, so regular clocks have few
  std::vector<Term> terms;
  std::vector<TailTerm> tails;
};

// Plans for one set of nodes. Reaches are rounded outwards, so nearby parameters share a plan.
class Planner {
 public:
  Planner(std::vector<Node> nodes, Index factors);

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] std::shared_ptr<const Plan> plan(const Covariance& covariance, Form form,
                                                 Index memory_limit,
                                                 const std::optional<Gpu>& gpu = {}) const;

 private:
  using Key = std::pair<Form, std::vector<Interval>>;

  [[nodiscard]] Index bytes_kept() const;

  std::vector<Node> nodes_;
  Index factors_;
  double quantum_;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<Key, std::shared_ptr<const Plan>>> recent_;
};

}  // namespace assay::msrm::bayesian
