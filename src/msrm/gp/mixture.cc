#include "assay/msrm/bayesian.h"
#include "core/context.h"
#include "core/reject.h"
#include "msrm/algebra.h"
#include "msrm/special.h"

namespace assay::msrm::bayesian {
namespace {

constexpr int kMostSteps = 200;

// Newton's method, bisecting where it would leave the components' own quantiles.
double quantile(const Eigen::ArrayXd& means, const Eigen::ArrayXd& sds, double probability,
                double score) {
  const Eigen::ArrayXd own = means + score * sds;
  if (own.hasNaN()) return NAN;
  double low = own.minCoeff();
  double high = own.maxCoeff();
  const double tolerance = 1e-13 * (high - low);
  double x = own.mean();
  for (int step = 0; step < kMostSteps && high - low > tolerance; ++step) {
    double excess = 0;
    double density = 0;
    for (Index i = 0; i < means.size(); ++i) {
      const double z = sds[i] > 0 ? (x - means[i]) / sds[i] : std::copysign(INFINITY, x - means[i]);
      excess += normal_cdf(z) - probability;
      if (sds[i] > 0) density += normal_density(z) / sds[i];
    }
    (excess < 0 ? low : high) = x;
    const double next = x - excess / density;
    if (std::abs(next - x) <= tolerance) return next;
    x = next > low && next < high ? next : (low + high) / 2;
  }
  return x;
}

}  // namespace

Matrix Moments::mean() const {
  MatrixXd sum = 0 * view(means.at(0));
  for (const Matrix& own : means) sum += view(own);
  return to_matrix(sum / static_cast<double>(means.size()));
}

Matrix Moments::standard_deviation() const {
  const Matrix center = mean();
  MatrixXd sum = 0 * view(center);
  for (std::size_t d = 0; d < means.size(); ++d)
    sum += view(variances[d]) + (view(means[d]) - view(center)).cwiseAbs2();
  return to_matrix((sum / static_cast<double>(means.size())).cwiseSqrt());
}

std::vector<double> mixture_quantile(const Matrix& means, const Matrix& variances,
                                     double probability) {
  if (!(probability > 0 && probability < 1))
    reject("A probability must lie strictly between 0 and 1, not {:g}.", probability);
  if (means.shape != variances.shape || means.shape.rows == 0)
    reject("A mixture needs components, each with a mean and a variance.");
  const double score = normal_quantile(probability);
  std::vector<double> quantiles(means.shape.columns);
  Context({}).for_each(means.shape.columns, [&](Index j) {
    quantiles[j] =
        quantile(view(means).col(j), view(variances).col(j).cwiseSqrt(), probability, score);
  });
  return quantiles;
}

}  // namespace assay::msrm::bayesian
