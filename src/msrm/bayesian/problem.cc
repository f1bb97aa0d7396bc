#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/cpu/products.h"
#include "msrm/reference/dense.h"

namespace assay::msrm::bayesian {
namespace {

Domains with_spans_of(const Catalog& catalog, Domains domains) {
  for (std::size_t run = 0; run < catalog.runs.size(); ++run) {
    const auto kept = domains.try_emplace(catalog.runs[run], catalog.domains[run]).first;
    require_duration(kept->first, kept->second);
  }
  return domains;
}

}  // namespace

Form parse_form(std::string_view name) {
  if (name == "banded") return Form::banded;
  if (name == "grouped") return Form::grouped;
  if (name == "dense") return Form::dense;
  reject("There is no form '{}'; choose from banded, grouped and dense.", name);
}

Problem::Problem(const Settings& settings, const Data& data, const Execution& execution,
                 const std::map<std::string, Interval>& domains) {
  Call call(execution, "prepare");
  const Catalog catalog(data, call.context);
  const Domains spans = with_spans_of(catalog, domains);
  std::optional<LagJudge> judge;
  const auto frame = std::make_shared<const Frame>(
      settle(settings, data, catalog, spans, judge, execution, call.context), catalog);
  shared_ = std::make_shared<Shared>(frame, data, spans, call.context);
  shared_->judge = std::move(judge);
  shared_->design.require_observations();
}

Problem Problem::with_data(const Data& data, const Execution& execution) const {
  Call call(execution, "prepare");
  const Catalog catalog(data, call.context);
  for (const Stream& stream : data)
    require_features(
        stream, layout().pairs[layout().pair_of(stream.participant, stream.modality)].features);
  return Problem(
      std::make_shared<Shared>(shared_->frame, data, with_spans_of(catalog, {}), call.context));
}

LagJudge& Problem::Shared::lag_judge(Context& context) {
  if (judge) return *judge;
  return judge.emplace(survey_for(frame->settings, Catalog(data, context), context).signals,
                       design.layout.responses);
}

const Settings& Problem::settings() const { return shared_->frame->settings; }
const Layout& Problem::layout() const { return shared_->translation.outer; }
const Data& Problem::data() const { return shared_->data; }

std::vector<Index> Problem::observations() const {
  const Design& design = shared_->design;
  std::vector<Index> counts;
  for (Index p = 0; p < std::ssize(layout().pairs); ++p) {
    const Index inner = shared_->translation.inner_pair(p);
    std::span<const Index> own;
    if (inner < std::ssize(design.layout.pairs)) {
      const Layout::Pair& pair = design.layout.pairs[inner];
      own = std::span(design.counts).subspan(pair.first_feature, pair.features);
    }
    if (shared_->translation.preparation(p) == nullptr) {
      counts.insert(counts.end(), own.begin(), own.end());
    } else {
      counts.insert(counts.end(), layout().pairs[p].features,
                    own.empty() ? 0 : std::ranges::min(own));
    }
  }
  return counts;
}

std::map<std::string, Interval> Problem::domains() const {
  std::map<std::string, Interval> all;
  for (const Design::Run& run : shared_->design.runs) all[run.name] = run.domain;
  return all;
}

Value Problem::value_gradient(std::span<const double> parameters, Form form,
                              const Execution& execution) const {
  const Design& design = shared_->design;
  const VectorXd x = shared_->inward(parameters);
  Call call(execution, "gradient");
  Evaluation at;
  if (form != Form::dense) {
    const std::lock_guard lock(shared_->mutex);
    at = shared_->objective.value_gradient(x, call.context, form);
  } else if (is_model(design, x)) {
    std::tie(at.negative_log_likelihood, at.gradient) = reference::dense_likelihood(
        {design.settings, design.layout, design.data, domains()}, x, call.context);
    at.value =
        at.negative_log_likelihood + prior_cost(design.settings, design.layout, x, &at.gradient);
  }
  if (!std::isfinite(at.value)) at = {.gradient = VectorXd::Constant(x.size(), NAN)};
  const bool has_sign = layout().factors > 1 || parameters[layout().row_of(layout().anchor)] >= 0;
  return {has_sign && within_support(design.settings, design.layout, x) ? at.value : kInfinity,
          at.negative_log_likelihood, to_vector(shared_->translation.slopes_outward(at.gradient)),
          at.fallbacks};
}

Matrix Problem::orientation(std::span<const double> parameters) const {
  const VectorXd x = checked_parameters(layout(), parameters);
  const Index k = layout().factors;
  MatrixXd anchors = MatrixXd::Identity(k, k);
  for (Index a = 0; const Feature& anchor : settings().factor_anchors)
    anchors.col(a++) = loadings_in(layout(), x).col(layout().row_of(anchor));
  const MatrixXd rotation = orthonormal_basis(anchors);
  const VectorXd sizes = cpu::inner_products(rotation, anchors).diagonal();
  if (!(sizes.minCoeff() > 1e-10 * sizes.maxCoeff()))
    reject(
        "The loadings of the factor_anchors are not independent, so they cannot orient the "
        "factors.");
  return to_matrix(rotation);
}

}  // namespace assay::msrm::bayesian
