#pragma once

#include <map>
#include <optional>
#include <string>

#include "assay/msrm/bayesian.h"
#include "msrm/survey/lag_judge.h"
#include "msrm/survey/survey.h"

namespace assay::msrm::bayesian {

using Domains = std::map<std::string, Interval>;

Survey survey_for(const Settings& settings, const Catalog& catalog, Context& context);

Kernels kernels_at(const Layout& layout, std::span<const double> x);

// With nothing left open. Under assay's defaults that takes a survey and some short fits, which
// find the lags, their bounds and the noise's timescales; it then leaves its `judge`.
Settings settle(Settings settings, const Data& data, const Catalog& catalog, const Domains& domains,
                std::optional<LagJudge>& judge, const Execution& execution, Context& context);

}  // namespace assay::msrm::bayesian
