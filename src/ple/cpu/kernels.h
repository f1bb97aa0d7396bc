#pragma once

#include "ple/backend.h"

namespace assay::ple::cpu {

void chain(const Chain& x, const Shape& shape, const Workers& workers);
void mix(const Mix& x, const Shape& shape, const Workers& workers);
void conv_residual(const ConvResidual& x, const Shape& shape, const Workers& workers);
void update_history(const UpdateHistory& x, const Shape& shape, const Workers& workers);
void step(const Step& x, const Shape& shape, const Workers& workers);
void ngram_rows(const NgramRows& x, const Shape& shape, const Workers& workers);
void gather(const Gather& x, const Shape& shape, const Workers& workers);

}  // namespace assay::ple::cpu
