#pragma once

#include <cstddef>

#include "assay/core/tensor.h"
#include "core/threads.h"

// The kernels that walk chains through time. A chain is one slot of one chunk of one sequence.
namespace assay::density::cpu {

// Where each chain finds its matrix or controls at each step. Strides are in bytes.
template <typename Byte>
struct Field {
  Byte* data = nullptr;
  ElementType type = ElementType::float32;
  Index batch_stride = 0;
  Index chunk_stride = 0;
  Index step_stride = 0;
  Index slot_stride = 0;

  explicit operator bool() const { return data != nullptr; }
  operator Field<const std::byte>() const {
    return {data, type, batch_stride, chunk_stride, step_stride, slot_stride};
  }

  [[nodiscard]] Field from_step(Index step) const {
    Field later = *this;
    if (data != nullptr) later.data += step * step_stride;
    return later;
  }
  [[nodiscard]] Field in_chunks_of(Index steps) const {
    Field chunked = *this;
    chunked.chunk_stride = steps * step_stride;
    return chunked;
  }
  [[nodiscard]] Field backwards_from(Index step) const {
    Field reversed = from_step(step);
    reversed.step_stride = -step_stride;
    return reversed;
  }
};

using Source = Field<const std::byte>;
using Sink = Field<std::byte>;

enum class Form { general, hermitian, controlled };

struct Chains {
  Index levels;
  Index batch;
  Index chunks;
  Index slots;
  Index steps;

  [[nodiscard]] Index count() const { return batch * chunks * slots; }

  // Whether their matrices would leave the cache before anyone read them.
  [[nodiscard]] bool past_cache() const {
    return count() * steps * 8 * levels * levels > Index{4} << 20;
  }
};

// Where each of `count` chains, from chain `first` on, has its first step.
template <typename Byte>
void locate(const Field<Byte>& field, const Chains& chains, Index first, Index count,
            Byte** starts) {
  Index slot = first % chains.slots;
  Index chunk = first / chains.slots % chains.chunks;
  Index sequence = first / chains.slots / chains.chunks;
  for (Index i = 0; i < count; ++i) {
    starts[i] = field.data + sequence * field.batch_stride + chunk * field.chunk_stride +
                slot * field.slot_stride;
    if (++slot < chains.slots) continue;
    slot = 0;
    if (++chunk < chains.chunks) continue;
    chunk = 0;
    ++sequence;
  }
}

// In the controlled form, `a` holds the controls and `c` is unused. Any sink may be absent.
struct Forward {
  Form form = Form::general;
  Source a = {};
  Source c = {};
  Source carry;
  Sink states = {};
  Sink carry_out = {};
  Sink product = {};  // of all the A, the last one leftmost
};
void sweep(const Forward& job, const Chains& chains, const Threads& threads);

// With `product`, only the cotangent is carried back, and `carry` and `states` are not read.
struct Backward {
  Form form = Form::general;
  Source a;
  Source carry = {};
  Source states = {};
  Source grad_states;
  Source grad_carry_out;
  Sink grad_a = {};
  Sink grad_c = {};
  Sink grad_carry = {};
  Sink product = {};  // the adjoint of Forward's
};
void sweep(const Backward& job, const Chains& chains, const Threads& threads);

struct Build {
  Source controls;
  Sink a;
  Sink c;
};
void sweep(const Build& job, const Chains& chains, const Threads& threads);

struct BuildBackward {
  Source controls;
  Source grad_a;
  Source grad_c;
  Sink grad_controls;
};
void sweep(const BuildBackward& job, const Chains& chains, const Threads& threads);

}  // namespace assay::density::cpu
