#pragma once

#include <span>

#include "assay/jobs/msrm.h"
#include "io/outputs/outputs.h"

namespace assay::jobs {

// Gives each prediction a CSV file in `folder`. Throws unless those and the report may be written.
void plan_prediction_files(std::span<MsrmPrediction> predictions,
                           const std::filesystem::path& folder, const io::Outputs& outputs);

// Nothing is written unless every file still may be.
MsrmPredictOutcome save_predictions(std::vector<MsrmPrediction> predictions,
                                    const std::filesystem::path& folder, const io::Outputs& outputs,
                                    const std::vector<std::string>& warnings);

}  // namespace assay::jobs
