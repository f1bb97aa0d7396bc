#include "msrm/bayesian/translation.h"

#include "msrm/bayesian/priors.h"

namespace assay::msrm::bayesian {

Translation::Translation(Layout original, Preparations all)
    : outer(std::move(original)), inner(outer), preparations(all) {
  inner.pairs.clear();
  inner.features = 0;
  for (Index p = 0; p < std::ssize(outer.pairs); ++p) {
    const Layout::Pair& pair = outer.pairs[p];
    const Preparation* own = preparation(p);
    if (own != nullptr && (!is_whole(*own) || std::ssize(own->mean) != pair.features))
      reject("What was learned of {} does not fit its data.",
             describe(pair.participant, pair.modality));
    const Index width = own != nullptr ? prepared_width(*own) : pair.features;
    inner_pairs_.push_back(width > 0 ? std::ssize(inner.pairs) : -1);
    noise_gains_.push_back(1);
    if (width == 0) continue;
    inner.pairs.push_back({pair.participant, pair.modality, inner.features, width});
    inner.features += width;
    if (own == nullptr) continue;
    const double noise = own->components ? own->components->noise : 1;
    noise_gains_[p] = original_noise(*own, noise)(kept_features(*own)).mean() / noise;
  }
  if (inner.pairs.empty())
    reject("Every feature is constant or never observed, so nothing is left.");
  std::ranges::replace(inner_pairs_, -1, std::ssize(inner.pairs));
  if (preparation(outer.pair_of(outer.anchor.participant, outer.anchor.modality)) != nullptr)
    inner.anchor = {inner.pairs[0].participant, inner.pairs[0].modality};
}

const Preparation* Translation::preparation(Index outer_pair) const {
  const Layout::Pair& pair = outer.pairs[outer_pair];
  return find_preparation(preparations, pair.participant, pair.modality);
}

VectorXd Translation::carry(const VectorXd& x, Way way) const {
  if (preparations.empty()) return x;
  const bool goes_in = way == Way::inward;
  const Layout& from = goes_in ? outer : inner;
  const Layout& to = goes_in ? inner : outer;
  const Index k = outer.factors;
  VectorXd result = VectorXd::Zero(to.size());
  result.tail(std::ssize(to.timing)) = x.tail(std::ssize(to.timing));
  for (Index p = 0; p < std::ssize(outer.pairs); ++p) {
    const Preparation* own = preparation(p);
    if (inner_pairs_[p] == std::ssize(inner.pairs)) {
      if (way != Way::outward) continue;
      result.segment(to.first_offset() + to.pairs[p].first_feature, to.pairs[p].features) =
          view(own->mean);
      continue;
    }
    const Index source = goes_in ? p : inner_pairs_[p];
    const Index target = goes_in ? inner_pairs_[p] : p;
    const Index first = from.pairs[source].first_feature;
    MatrixXd columns(k + 1, from.pairs[source].features);
    columns << loadings_in(from, x).middleCols(first, columns.cols()),
        x.segment(from.first_offset() + first, columns.cols()).transpose();
    if (own != nullptr) {
      if (goes_in) columns.row(k) -= view(own->mean).transpose();
      columns = (goes_in               ? to_prepared
                 : way == Way::outward ? to_original
                                       : slopes_to_original)(*own, columns);
      if (way == Way::outward) columns.row(k) += view(own->mean).transpose();
    }
    const Index place = to.pairs[target].first_feature;
    loadings_in(to, result).middleCols(place, columns.cols()) = columns.topRows(k);
    result.segment(to.first_offset() + place, columns.cols()) = columns.row(k);
    const double noise = x[from.first_noise() + source];
    result[to.first_noise() + target] =
        way == Way::outward ? noise * noise_gains_[p] : noise / noise_gains_[p];
  }
  return result;
}

VectorXd Translation::inward(const VectorXd& x) const { return carry(x, Way::inward); }
VectorXd Translation::outward(const VectorXd& x) const { return carry(x, Way::outward); }

VectorXd Translation::slopes_outward(const VectorXd& slopes) const {
  return carry(slopes, Way::slopes);
}

VectorXd Translation::signed_outward(const VectorXd& x) const {
  VectorXd result = outward(x);
  fix_sign(outer, result);
  return result;
}

Start Translation::outward(Start start, bool with_sign) const {
  const VectorXd x = view(start.parameters);
  start.parameters = to_vector(with_sign ? signed_outward(x) : outward(x));
  for (Index& i : start.at_bounds) {
    i = i < inner.first_timing()
            ? outer.first_noise() + position(inner_pairs_, i - inner.first_noise())
            : i + outer.size() - inner.size();
  }
  return start;
}

}  // namespace assay::msrm::bayesian
