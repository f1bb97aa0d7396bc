#pragma once

#include "assay/msrm/regularized.h"

namespace assay::msrm::regularized {

// `settings` checked, with the responses and weights that `data` implies.
Settings complete(Settings settings, const Data& data);
void check_weights(const Weights& weights, const Responses& responses);

// Without the modalities of weight zero.
Data weighted_streams(const Settings& settings, Data data);

Grid make_grid(const Settings& settings, Interval domain);

// The range of lags that must lie inside the run for a row to count.
Interval edge_envelope(const Settings& settings, const std::string& modality);

}  // namespace assay::msrm::regularized
