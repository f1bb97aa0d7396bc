#include "msrm/survey/survey.h"

#include <numeric>

#include "core/memory.h"
#include "core/numbers.h"
#include "msrm/cpu/products.h"
#include "msrm/survey/cohort.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm {
namespace {

constexpr Index kMostComponents = 128;
constexpr Index kRowsForAComponent = 4;
constexpr Index kLeastRowsToWhiten = 40;
constexpr double kMostRowsWithHoles = 0.05;  // of a narrow pair, whose masks the models can follow
constexpr double kLeastSoftening = 0.02;     // of the mean noise
constexpr double kLeastGainForARow = 0.05;   // in log likelihood

Preparation set_aside(const Scaling& scaling, bool standardize) {
  Preparation preparation{scaling.participant, scaling.modality, scaling.mean, scaling.scale};
  for (Index f = 0; f < std::ssize(scaling.mean); ++f) {
    const bool unobserved = std::isnan(scaling.mean[f]);
    if (unobserved || scaling.constant[f] != 0)
      (unobserved ? preparation.unobserved : preparation.constant).push_back(f);
    if (unobserved || (!standardize && scaling.constant[f] == 0)) {
      preparation.mean[f] = 0;
      preparation.scale[f] = 1;
    }
  }
  return preparation;
}

// The pairs of one modality that common runs tie together.
std::vector<std::vector<Index>> find_cohorts(const Catalog& catalog,
                                             const std::vector<Index>& pairs) {
  std::vector<Index> labels(catalog.runs.size());
  std::iota(labels.begin(), labels.end(), 0);
  const auto label_of = [&](Index stream) { return labels[catalog.entries[stream].run]; };
  for (const Index p : pairs) {
    for (const Index stream : catalog.pairs[p].streams)
      std::ranges::replace(labels, label_of(stream), label_of(catalog.pairs[p].streams[0]));
  }
  std::map<Index, std::vector<Index>> by_label;
  for (const Index p : pairs) by_label[label_of(catalog.pairs[p].streams[0])].push_back(p);
  std::vector<std::vector<Index>> cohorts;
  for (auto& [label, members] : by_label) cohorts.push_back(std::move(members));
  return cohorts;
}

// Whether a covariance of noise beats one variance by more than its own entries could by chance.
bool is_structured(const MatrixXd& noise, Index rows) {
  const auto size = static_cast<double>(noise.rows());
  const MatrixXd unit = noise * (size / noise.trace());
  const MatrixXd lower = cholesky(unit + 1e-9 * MatrixXd::Identity(noise.rows(), noise.rows()));
  return -lower.diagonal().array().log().sum() >
         kLeastGainForARow + size * (size + 1) / static_cast<double>(rows);
}

void whiten(const Cohort& cohort, Index member, const Principal& own, const Scaling& scaling,
            const SurveyOptions& options, Preparation& preparation) {
  const std::vector<Index> kept = kept_features(preparation);
  const Index count = cohort.rank(member);
  const bool is_narrow = std::ssize(kept) <= narrow_width(options.factors);
  if (count < 2 || own.rows < std::max(kLeastRowsToWhiten, kRowsForAComponent * count)) return;
  if (is_narrow ? static_cast<double>(own.rows_with_holes) > kMostRowsWithHoles * own.rows
                : count <= options.factors)
    return;
  const MatrixXd noise = cohort.own_covariance(member);
  const VectorXd powers = own.powers.head(count);
  if (noise.trace() < 1e-6 * powers.sum()) return;
  const VectorXd scale = view(scaling.scale)(kept);
  const VectorXd units = options.standardize ? VectorXd::Ones(scale.size()) : scale;
  const MatrixXd back = own.back.leftCols(count);
  const MatrixXd heard = cpu::product(back, noise);
  if (is_narrow &&
      !is_structured(
          units.asDiagonal() * cpu::product(heard, MatrixXd(back.transpose())) * units.asDiagonal(),
          own.rows))
    return;

  const MatrixXd unit = MatrixXd::Identity(count, count);
  const double mean_noise = noise.trace() / static_cast<double>(count);
  MatrixXd root =
      cholesky(noise + std::max(cohort.softening(member), kLeastSoftening * mean_noise) * unit);
  MatrixXd mixing = solve_lower_transposed(root, unit);
  // The components get the features' mean variance, so that priors and penalties still suit.
  const double gain = std::sqrt(units.squaredNorm() / static_cast<double>(units.size()) /
                                (powers.asDiagonal() * mixing.cwiseAbs2()).colwise().sum().mean());
  mixing *= gain;
  root /= gain;

  const Index features = std::ssize(scaling.mean);
  const auto spread = [&](const MatrixXd& rows) {
    MatrixXd all = MatrixXd::Zero(features, rows.cols());
    all(kept, Eigen::indexing::all) = rows;
    return to_matrix(all);
  };
  const double left =
      cpu::product(noise, mixing).cwiseProduct(mixing).sum() / static_cast<double>(count);
  const VectorXd explained = (back.cwiseAbs2() * powers.asDiagonal()).rowwise().sum();
  const VectorXd variances = scale.cwiseAbs2();
  preparation.components = {
      spread(scale.cwiseInverse().asDiagonal() * cpu::product(own.forward.leftCols(count), mixing)),
      spread(scale.asDiagonal() * cpu::product(back, root)),
      to_matrix(cpu::inner_products(mixing, MatrixXd(powers.asDiagonal() * mixing))),
      spread((own.variances - explained).cwiseMax(0).cwiseProduct(variances)).values,
      spread(heard.cwiseProduct(back).rowwise().sum().cwiseProduct(variances) / left).values,
      left};
  for (const Index f : kept) {
    preparation.mean[f] = scaling.mean[f];
    preparation.scale[f] = scaling.scale[f];
  }
}

}  // namespace

Survey survey(const Catalog& catalog, const SurveyOptions& options, Context& context) {
  const std::vector<Scaling> scalings = catalog.statistics(context);
  Survey found;
  std::map<std::string, std::vector<Index>> by_modality;
  double largest = 0;
  for (Index p = 0; p < std::ssize(scalings); ++p) {
    found.preparations.push_back(set_aside(scalings[p], options.standardize));
    if (!kept_features(found.preparations[p]).empty())
      by_modality[scalings[p].modality].push_back(p);
    double bytes = 0;
    for (const Index stream : catalog.pairs[p].streams)
      bytes += static_cast<double>(catalog.entries[stream].stream.values.size_bytes());
    largest = std::max(largest, bytes);
  }
  require_memory("a copy of one participant's data", largest, context.memory_limit());
  const Index at_once = static_cast<Index>(
      std::clamp(static_cast<double>(context.memory_limit()) / (2 * largest), 1.0, 1e6));

  for (const auto& [modality, pairs] : by_modality) {
    for (Index number = 0; const std::vector<Index>& members : find_cohorts(catalog, pairs)) {
      const Index count = std::ssize(members);
      std::vector<std::optional<Principal>> principals(count);
      const auto find_components = [&, &modality = modality](Index m) {
        const Catalog::Pair& pair = catalog.pairs[members[m]];
        Index rows = 0;
        for (const Index stream : pair.streams)
          rows += std::ranges::count_if(catalog.entries[stream].counts, std::identity());
        const Index narrow = narrow_width(options.factors);
        const Index most = std::min(count > 1 ? std::max(kMostComponents, narrow) : narrow,
                                    std::max(rows / kRowsForAComponent, narrow_width(1)));
        principals[m].emplace(catalog, pair, scalings[members[m]],
                              kept_features(found.preparations[members[m]]), most,
                              options.with_run_baselines.contains(modality));
      };
      for (Index first = 0; first < count; first += at_once)
        context.for_each(std::min(at_once, count - first),
                         [&](Index m) { find_components(first + m); });
      std::vector<const Principal*> views;
      for (const std::optional<Principal>& own : principals) {
        if (own.value().rank() > 0) views.push_back(&own.value());
      }
      if (views.empty()) continue;
      const Cohort cohort(views, options.factors, context);
      // What one participant alone has cannot be told from what is shared.
      context.for_each(views.size() > 1 ? count : 0, [&](Index m) {
        const Index member = position(views, &principals[m].value());
        if (member < std::ssize(views))
          whiten(cohort, member, *views[member], scalings[members[m]], options,
                 found.preparations[members[m]]);
      });
      for (const auto& [run, course] : cohort.courses)
        (found.signals[modality][catalog.runs[run]] = course).cohort = number;
      ++number;
    }
  }
  return found;
}

}  // namespace assay::msrm
