#include "msrm/bayesian/shared.h"
#include "msrm/call.h"
#include "msrm/cpu/products.h"
#include "msrm/reference/dense.h"

namespace assay::msrm::bayesian {

Form parse_form(std::string_view name) {
  if (name == "banded") return Form::banded;
  if (name == "grouped") return Form::grouped;
  if (name == "dense") return Form::dense;
  reject("There is no form '{}'; choose from banded, grouped and dense.", name);
}

Problem::Problem(const Settings& settings, const Data& data, const Execution& execution,
                 const std::map<std::string, Interval>& domains) {
  Call call(execution, "prepare");
  shared_ = std::make_shared<Shared>(Design(settings, std::nullopt, data, domains, call.context));
  const Design& design = shared_->design;
  for (const auto& [participant, modality, first, count] : design.layout.pairs) {
    for (Index f = 0; f < count; ++f) {
      if (design.counts[first + f] > 0) continue;
      reject("{} is never observed far enough inside a run for its response to fit.",
             describe_feature(data, participant, modality, f));
    }
  }
}

Problem Problem::with_data(const Data& data, const Execution& execution) const {
  Call call(execution, "prepare");
  return Problem(std::make_shared<Shared>(Design(settings(), layout(), data, {}, call.context)));
}

const Settings& Problem::settings() const { return shared_->design.settings; }
const Layout& Problem::layout() const { return shared_->design.layout; }
const Data& Problem::data() const { return shared_->design.data; }
std::vector<Index> Problem::observations() const { return shared_->design.counts; }

std::map<std::string, Interval> Problem::domains() const {
  std::map<std::string, Interval> all;
  for (const Design::Run& run : shared_->design.runs) all[run.name] = run.domain;
  return all;
}

Value Problem::value_gradient(std::span<const double> parameters, Form form,
                              const Execution& execution) const {
  const Design& design = shared_->design;
  const VectorXd x = checked_parameters(design.layout, parameters);
  Call call(execution, "gradient");
  Evaluation at;
  if (form != Form::dense) {
    const std::lock_guard lock(shared_->mutex);
    at = shared_->objective.value_gradient(x, call.context, form);
  } else if (is_model(design, x)) {
    std::tie(at.negative_log_likelihood, at.gradient) =
        reference::dense_likelihood(*this, x, call.context);
    at.value =
        at.negative_log_likelihood + prior_cost(design.settings, design.layout, x, &at.gradient);
  }
  if (!std::isfinite(at.value)) at = {.gradient = VectorXd::Constant(x.size(), NAN)};
  return {within_support(design.settings, design.layout, x) ? at.value : kInfinity,
          at.negative_log_likelihood, to_vector(at.gradient), at.fallbacks};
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
