#pragma once

#include <span>
#include <string>
#include <vector>

#include "assay/msrm/preparation.h"
#include "msrm/algebra.h"
#include "msrm/catalog.h"

namespace assay::msrm {

using Preparations = std::span<const Preparation>;

const Preparation* find_preparation(Preparations all, const std::string& participant,
                                    const std::string& modality);

std::vector<Index> kept_features(const Preparation& preparation);
// The number of features that a model sees.
Index prepared_width(const Preparation& preparation);
// Whether it does more than centre and scale.
bool changes_features(const Preparation& preparation);
// Whether its sizes agree with one another.
bool is_whole(const Preparation& preparation);

// A stream with no preparation is kept as it is, and one with no feature left is dropped.
Data prepare(const Data& data, Preparations all, Context& context);

// These take a matrix with a column for each feature, or for each prepared one. No mean is applied.
MatrixXd to_prepared(const Preparation& preparation, const MatrixXd& columns);
MatrixXd to_original(const Preparation& preparation, const MatrixXd& columns);
// The transpose of to_prepared, for derivatives.
MatrixXd slopes_to_original(const Preparation& preparation, const MatrixXd& columns);

// Each original feature's variance of noise, where that of the prepared ones is `noise`.
VectorXd original_noise(const Preparation& preparation, double noise);

// A sentence for each pair that has features set aside, which names them.
std::vector<std::string> describe_set_aside(Preparations all, const Data& data);

}  // namespace assay::msrm
