#pragma once

#include <span>

#include "assay/jobs/msrm.h"

namespace assay::jobs {

// Gives each prediction a CSV file in `folder`, and adds the report. Nothing is written unless
// every file may be.
MsrmPredictOutcome save_predictions(std::vector<MsrmPrediction> predictions,
                                    const std::filesystem::path& folder,
                                    std::span<const std::filesystem::path> inputs);

}  // namespace assay::jobs
