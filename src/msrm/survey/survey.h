#pragma once

#include <set>
#include <string>
#include <vector>

#include "assay/msrm/preparation.h"
#include "msrm/catalog.h"
#include "msrm/survey/course.h"

namespace assay::msrm {

struct SurveyOptions {
  Index factors = 1;
  bool standardize = true;
  std::set<std::string> with_run_baselines = {};
};

// What the data say before any model is fitted.
struct Survey {
  std::vector<Preparation> preparations;  // one for each of the catalog's pairs
  Signals signals;
};

Survey survey(const Catalog& catalog, const SurveyOptions& options, Context& context);

}  // namespace assay::msrm
