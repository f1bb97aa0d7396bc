#pragma once

#include "ssb/fit/ranking.h"

namespace assay::ssb {

using Sampler = FrequencyRanking;

}  // namespace assay::ssb
