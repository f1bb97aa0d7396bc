#include "ple/cpu/kernels.h"

namespace assay::ple {

const Backend& cpu_backend() {
  static constexpr Backend kBackend{cpu::chain,          cpu::mix,      cpu::conv_residual,
                                    cpu::update_history, cpu::step,     cpu::ngram_rows,
                                    cpu::gather,         shift_context, cpu::linear};
  return kBackend;
}

}  // namespace assay::ple
