#include "msrm/ranks.h"

#include <algorithm>
#include <bit>

#include "core/reject.h"
#include "msrm/cpu/products.h"
#include "msrm/special.h"

namespace assay::msrm {
namespace {

// Integers that sort as the numbers do.
std::uint64_t sort_key(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return std::signbit(value) ? ~bits : bits | std::uint64_t{1} << 63;
}

struct Variances {
  // Centres each chain.
  explicit Variances(MatrixXd& chains) {
    const auto length = static_cast<double>(chains.rows());
    const Eigen::RowVectorXd means = chains.colwise().mean();
    for (Index c = 0; c < chains.cols(); ++c) chains.col(c).array() -= means[c];
    within = chains.squaredNorm() / static_cast<double>(chains.cols()) / (length - 1);
    total = within * (length - 1) / length +
            (means.array() - means.mean()).square().sum() / static_cast<double>(means.size() - 1);
  }
  [[nodiscard]] double r_hat() const { return std::sqrt(total / within); }

  double within;
  double total;
};

// Geyer's initial monotone sequence. It ends after a few lags when the chains are any good, so the
// lags are summed directly and not by FFT.
double effective_size(const MatrixXd& centered, const Variances& variances) {
  const Index length = centered.rows();
  const auto size = static_cast<double>(centered.size());
  if (variances.total < 1e-30) return size;
  const auto correlation = [&](Index lag) {
    double sum = 0;
    Eigen::Matrix<double, 1, 1> term;
    for (Index c = 0; c < centered.cols(); ++c) {
      cpu::inner_products(centered.col(c).head(length - lag), centered.col(c).tail(length - lag),
                          term);
      sum += term[0];
    }
    return 1 - (variances.within - sum / size) / variances.total;
  };
  double even = 1;
  double pair = even + correlation(1);
  double least = pair;
  double time = -1;
  for (Index lag = 2; lag < length - 2 && pair > 0; lag += 2) {
    least = std::min(least, pair);
    time += 2 * least;
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  if (even > 0 || pair >= 0) time += even;
  return size / std::max(time, 1 / std::log10(size));
}

}  // namespace

RankDiagnostics::RankDiagnostics(Index chains, Index draws)
    : chains_(chains), draws_(draws), halves_(draws / 2, 2 * chains) {
  for (Index i = 0; i < chains * draws; ++i) {
    if (draws % 2 == 0 || i % draws != draws / 2) sources_.push_back(i);
  }
  const auto count = static_cast<double>(sources_.size());
  for (std::size_t twice = 0; twice + 1 < 2 * sources_.size(); ++twice)
    normal_scores_.push_back(normal_quantile((twice / 2.0 + 1 - 0.375) / (count + 0.25)));
  keys_.resize(sources_.size());
  ranked_.resize(sources_.size());
  folded_.resize(sources_.size());
}

void RankDiagnostics::score(const std::vector<Ranked>& ranked) {
  for (std::size_t first = 0; first < ranked.size();) {
    std::size_t last = first;
    while (last + 1 < ranked.size() && ranked[last + 1].value == ranked[first].value) ++last;
    const double shared = normal_scores_[first + last];
    for (; first <= last; ++first) halves_.data()[ranked[first].place] = shared;
  }
}

double RankDiagnostics::tail_size(double limit, std::span<const double> values) {
  for (Index i = 0; i < halves_.size(); ++i) halves_.data()[i] = values[sources_[i]] <= limit;
  return effective_size(halves_, Variances(halves_));
}

Convergence RankDiagnostics::operator()(std::span<const double> values) {
  if (!view(values).allFinite()) return {NAN, NAN, NAN};
  const Index count = std::ssize(sources_);
  for (Index i = 0; i < count; ++i)
    keys_[i] = {static_cast<std::uint64_t>(i), sort_key(values[sources_[i]])};
  sorter_(keys_.data(), keys_.size(), hwy::SortAscending());
  for (Index i = 0; i < count; ++i) {
    const auto place = static_cast<Index>(keys_[i].value);
    ranked_[i] = {values[sources_[place]], place};
  }
  score(ranked_);
  const Variances bulk(halves_);
  Convergence result{bulk.r_hat(), effective_size(halves_, bulk)};

  // Distances from the median come in order by merging outwards from it.
  const double median = (ranked_[count / 2 - 1].value + ranked_[count / 2].value) / 2;
  for (Index i = 0, below = count / 2 - 1, above = count / 2; i < count; ++i) {
    const bool down = above == count ||
                      (below >= 0 && median - ranked_[below].value < ranked_[above].value - median);
    const Ranked& next = ranked_[down ? below-- : above++];
    folded_[i] = {std::abs(next.value - median), next.place};
  }
  score(folded_);
  result.r_hat = chains_ < 2 ? NAN : std::max(result.r_hat, Variances(halves_).r_hat());

  std::vector<double> sorted(count);
  std::ranges::transform(ranked_, sorted.begin(), &Ranked::value);
  for (Index chain = 0; chain < chains_ && draws_ % 2 == 1; ++chain) {
    const double middle = values[chain * draws_ + draws_ / 2];
    sorted.insert(std::ranges::upper_bound(sorted, middle), middle);
  }
  // No draw lies between a quantile and the draw below it, so that draw will do.
  const auto quantile = [&](double share) {
    return sorted[static_cast<Index>(share * static_cast<double>(sorted.size() - 1))];
  };
  result.ess_tail = std::min(tail_size(quantile(0.05), values), tail_size(quantile(0.95), values));
  return result;
}

Convergence diagnose(std::span<const double> draws, Index chains) {
  if (chains < 1 || std::ssize(draws) % chains != 0 || std::ssize(draws) < 4 * chains)
    reject("Diagnostics need chains of one length, with at least four draws.");
  return RankDiagnostics(chains, std::ssize(draws) / chains)(draws);
}

}  // namespace assay::msrm
