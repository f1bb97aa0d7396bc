#include <numeric>

#include "core/numbers.h"
#include "msrm/bayesian/blocks.h"
#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/ranks.h"

namespace assay::msrm::bayesian {
namespace {

// Half a million products. With more features, these many are spread evenly among them.
constexpr Index kMostCrossedFeatures = 1024;
constexpr Index kFeaturesPerTask = 64;
constexpr Index kTasksPerCross = 64;

// NaN counts as worst.
void worsen(Convergence& worst, const Convergence& next) {
  if (std::isnan(next.r_hat) || next.r_hat > worst.r_hat) worst.r_hat = next.r_hat;
  if (std::isnan(next.ess_bulk) || next.ess_bulk < worst.ess_bulk) worst.ess_bulk = next.ess_bulk;
  if (std::isnan(next.ess_tail) || next.ess_tail < worst.ess_tail) worst.ess_tail = next.ess_tail;
}

class Judge {
 public:
  Judge(std::span<const Chain> chains, Context& context) : chains_(chains), context_(context) {}

  // Draw by parameter.
  [[nodiscard]] MatrixXd gather(const std::vector<Index>& parameters) const {
    MatrixXd all(draws() * std::ssize(chains_), parameters.size());
    for (Index c = 0; c < std::ssize(chains_); ++c)
      all.middleRows(c * draws(), draws()) =
          view(chains_[c].draws)(Eigen::indexing::all, parameters);
    return all;
  }

  // Each task calls the function that it is given on every one of its quantities.
  template <typename Body>
  void check(const std::string& kind, Index tasks, const Body& body) {
    using Part = std::pair<Convergence, Index>;
    context_.fold_in_order(
        tasks,
        [&](Index i) {
          RankDiagnostics diagnostics(std::ssize(chains_), draws());
          Part part{kPerfect, 0};
          body(i, [&](const VectorXd& values) {
            context_.poll(static_cast<double>(i) / static_cast<double>(tasks));
            worsen(part.first, diagnostics(span_of(values)));
            ++part.second;
          });
          return part;
        },
        [&](Index, const Part& part) {
          worsen(verdict.worst.try_emplace(kind, kPerfect).first->second, part.first);
          worsen(verdict.overall, part.first);
          verdict.quantities += part.second;
        });
  }

  // The sums of squares of each `width` parameters in turn; or with none, the parameters.
  void check_range(const std::string& kind, Index first, Index count, Index width = 0) {
    const Index step = std::max<Index>(width, 1);
    check(kind, divide_up(count, kFeaturesPerTask), [&](Index task, const auto& add) {
      const Index skipped = task * kFeaturesPerTask;
      std::vector<Index> parameters(step * std::min(kFeaturesPerTask, count - skipped));
      std::iota(parameters.begin(), parameters.end(), first + step * skipped);
      const MatrixXd values = gather(parameters);
      for (Index j = 0; j < values.cols(); j += step)
        width == 0 ? add(values.col(j)) : add(values.middleCols(j, width).rowwise().squaredNorm());
    });
  }

  Verdict verdict{.overall = kPerfect};

 private:
  static constexpr Convergence kPerfect{0, kInfinity, kInfinity};

  [[nodiscard]] Index draws() const { return chains_[0].draws.shape.rows; }

  std::span<const Chain> chains_;
  Context& context_;
};

void check_products(const Layout& layout, Judge& judge) {
  const Index k = layout.factors;
  judge.check_range("loading_products", 0, layout.features, k);
  const Index count = std::min(layout.features, kMostCrossedFeatures);
  std::vector<Index> parameters;
  for (Index i = 0; i < count * k; ++i)
    parameters.push_back(i / k * layout.features / count * k + i % k);
  const MatrixXd loadings = judge.gather(parameters);
  const Index tasks = std::min(kTasksPerCross, count - 1);
  judge.check("loading_products", tasks, [&](Index task, const auto& add) {
    VectorXd product(loadings.rows());
    for (Index i = task + 1; i < count; i += tasks) {
      for (Index j = 0; j < i; ++j) {
        product.setZero();
        for (Index a = 0; a < k; ++a)
          product += loadings.col(i * k + a).cwiseProduct(loadings.col(j * k + a));
        add(product);
      }
    }
  });
}

}  // namespace

Verdict Problem::judge(std::span<const Chain> chains, const Execution& execution) const {
  const Layout& layout = shared_->translation.outer;
  const SamplerConfig& config = shared_->design.settings.sampler;
  if (chains.empty()) reject("There are no chains to judge.");
  std::vector<double> log_likelihood;
  for (const Chain& chain : chains) {
    const Index draws = std::ssize(chains[0].log_likelihood);
    if (draws < 4 || chain.draws.shape != Shape{draws, layout.size()} ||
        std::ssize(chain.log_likelihood) != draws)
      reject("Every chain must have the same number of draws, at least four, of every parameter.");
    log_likelihood.insert(log_likelihood.end(), chain.log_likelihood.begin(),
                          chain.log_likelihood.end());
  }
  Call call(execution, "diagnose");
  Judge judge(chains, call.context);
  judge.check("log_likelihood", 1, [&](Index, const auto& add) { add(view(log_likelihood)); });
  for (Index i = layout.first_timing(); const Layout::Timing& timing : layout.timing) {
    if (samples(config, block_of(timing))) judge.check_range(std::string(block_of(timing)), i, 1);
    ++i;
  }
  if (samples(config, "noise"))
    judge.check_range("noise", layout.first_noise(), std::ssize(layout.pairs));
  if (samples(config, "offset"))
    judge.check_range("offset", layout.first_offset(), layout.features);
  if (samples(config, "loading")) check_products(layout, judge);
  judge.verdict.passes = judge.verdict.overall.passes();
  return judge.verdict;
}

}  // namespace assay::msrm::bayesian
