#pragma once

#include "assay/core/execution.h"
#include "assay/core/tensor.h"

// A differentiable scan over small complex matrices: state = A state A† + C.
//
// B is the batch, T the steps, G the slots, N the levels (2, 3 or 4), F the features and
// P = N² + 2N the controls of a slot. Matrices are [B, T, G, N, N, 2] and carries [B, G, N, N, 2],
// in float32 with the real part first. Controls, features and weights may also be float16 or
// bfloat16, and a gradient has the type and shape of its tensor. With Device::reference everything
// may be float64 instead.
//
// An input's B and T axes may have any strides. The rest of it, and every output, is dense. Bad
// arguments throw InputError before anything is written.
namespace assay::density {

constexpr Index count_controls(Index levels) { return levels * (levels + 2); }

struct Scan {
  Tensor a;
  Tensor c;
  Tensor carry = {};  // I/N if absent
  MutableTensor states;
  MutableTensor carry_out = {};
  bool hermitian = false;  // use only the Hermitian parts of c and carry, which is faster
};
void scan(const Scan&, const Execution& execution = {});

struct ScanBackward {
  Tensor a;
  Tensor carry = {};
  Tensor states;
  Tensor grad_states = {};  // zero if absent
  Tensor grad_carry_out = {};
  MutableTensor grad_a;
  MutableTensor grad_c;
  MutableTensor grad_carry = {};
  bool hermitian = false;
};
void scan_backward(const ScanBackward&, const Execution& execution = {});

// The layer is `project` followed by `controlled_scan`. Here controls = weight features + bias.
struct Project {
  Tensor features;         // [B, T, F]
  Tensor weight;           // [G P, F], in the features' type
  Tensor bias = {};        // [G P], in the states' type
  MutableTensor controls;  // [B, T, G, P], in the features' type
};
void project(const Project&, const Execution& execution = {});

// A gradient that is absent is not computed.
struct ProjectBackward {
  Tensor features;
  Tensor weight;
  Tensor grad_controls;
  MutableTensor grad_features = {};
  MutableTensor grad_weight = {};
  MutableTensor grad_bias = {};
};
void project_backward(const ProjectBackward&, const Execution& execution = {});

// `controller` and the Hermitian `scan` in one pass that never stores A or C.
struct ControlledScan {
  Tensor controls;
  Tensor carry = {};
  MutableTensor states;
  MutableTensor carry_out = {};
};
void controlled_scan(const ControlledScan&, const Execution& execution = {});

struct ControlledScanBackward {
  Tensor controls;
  Tensor carry = {};
  Tensor states;
  Tensor grad_states = {};
  Tensor grad_carry_out = {};
  MutableTensor grad_controls;
  MutableTensor grad_carry = {};
};
void controlled_scan_backward(const ControlledScanBackward&, const Execution& execution = {});

// Turns any finite controls into a step that takes density matrices to density matrices.
struct Controller {
  Tensor controls;
  MutableTensor a;
  MutableTensor c;
};
void controller(const Controller&, const Execution& execution = {});

struct ControllerBackward {
  Tensor controls;
  Tensor grad_a;
  Tensor grad_c;
  MutableTensor grad_controls;
};
void controller_backward(const ControllerBackward&, const Execution& execution = {});

}  // namespace assay::density
