#pragma once

#include <map>
#include <vector>

#include "core/context.h"
#include "msrm/survey/course.h"
#include "msrm/survey/principal.h"

namespace assay::msrm {

// Up to this many features are used whole.
inline Index narrow_width(Index factors) { return std::max<Index>(2 * factors, 16); }

// The participants of one modality who are tied together by common runs. It finds what they share
// by a regularised canonical correlation of their principal components, and chooses how many of
// those to use on rows that it holds out.
class Cohort {
 public:
  // The members must outlive it.
  Cohort(std::vector<const Principal*> members, Index factors, Context& context);

  [[nodiscard]] Index rank(Index member) const;
  // A variance below which a member's components are not made louder.
  [[nodiscard]] double softening(Index member) const;
  // The covariance of what is a member's own, among the components that are used.
  [[nodiscard]] MatrixXd own_covariance(Index member) const;

  std::map<Index, Course> courses;  // by run

 private:
  struct Piece {
    Index first;  // on the grid of all runs
    MatrixXd scores;
  };

  void place_on_grid(Context& context);
  // The weights by which a member best follows `paths`.
  [[nodiscard]] MatrixXd weights(Index member, const MatrixXd& paths) const;
  [[nodiscard]] Matrices echoes(Index member, const MatrixXd& paths) const;
  [[nodiscard]] MatrixXd summed_echoes(const MatrixXd& paths, Context& context) const;
  // The paths that the members can follow best, on the rows where `used` is 1.
  void refine(MatrixXd& paths, const VectorXd& used, int steps, Context& context) const;
  // By path: how a member's echo correlates with the others' on the rows where `used` is 1.
  [[nodiscard]] VectorXd agreement(const MatrixXd& paths, const VectorXd& used,
                                   Context& context) const;
  void find_shared_paths(Context& context);

  std::vector<const Principal*> members_;
  Index factors_;
  std::map<Index, Index> firsts_;  // by run
  std::vector<std::vector<Piece>> pieces_;
  Index length_ = 0;
  Index rank_ = 0;
  MatrixXd shared_;  // the paths that held on the rows that were left out
};

}  // namespace assay::msrm
