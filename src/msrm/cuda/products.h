#pragma once

#include "assay/core/execution.h"
#include "msrm/cpu/products.h"

// The large operations of cpu/products.h, through cuBLAS and cuSOLVER. Any thread may call them.
namespace assay::msrm::cuda {

using cpu::In;
using cpu::Out;

// A copy on the GPU of values that do not change, made when it is first needed.
class Resident {
 public:
  Resident();

  // Each takes the host's `values`, and works on their copy.
  [[nodiscard]] MatrixXd product(const Gpu& where, const MatrixXd& values, bool transposed,
                                 In b) const;
  [[nodiscard]] double residual_moments(const Gpu& where, const MatrixXd& values, In design,
                                        In coefficients, Out moments) const;

 private:
  struct Copy;
  std::shared_ptr<Copy> copy_;
};

void inner_products(const Gpu& where, In a, In b, Out c);
bool factor_panel(const Gpu& where, Out panel, double unit, double* excess);
void divide_by_lower(const Gpu& where, In lower, Out rows);

}  // namespace assay::msrm::cuda
