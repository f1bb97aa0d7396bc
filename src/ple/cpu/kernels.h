#pragma once

#include "ple/backend.h"

namespace assay::ple::cpu {

void chain(const Chain& x, const Shape& shape, const Threads& threads);
void mix(const Mix& x, const Shape& shape, const Threads& threads);
void conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads);
void update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads);
void step(const Step& x, const Shape& shape, const Threads& threads);
void ngram_rows(const NgramRows& x, const Shape& shape, const Threads& threads);
void linear(const Linear& x, const Shape& shape, const Threads& threads);
void gather(const Gather& x, const Shape& shape, const Threads& threads);

}  // namespace assay::ple::cpu
