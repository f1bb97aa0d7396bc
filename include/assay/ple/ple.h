#pragma once

#include <cstdint>

#include "assay/core/execution.h"
#include "assay/core/tensor.h"

// The MoE combine, hyper-connections and per-layer embedding (PLE) of Qwen3.8-Flash-Next.
//
// T is the tokens, H the residual streams and N their width. Tensors with an N axis are all float32
// or all bfloat16. Gains, weights and logits may be either, and indices int32 or int64. With
// Device::reference, float64 will do too.
//
// An input's first axis may have any stride. The rest of it, and every output, is dense. No output
// may overlap another argument, except that `residual_out` may be `residual` itself. Bad arguments
// throw InputError before anything is written. The cpu backend does not allocate.
//
// With Device::cuda no call allocates or waits, so the values of indices cannot be checked. One
// that is out of range gives NaN, or a row of -1, and changes no state.
namespace assay::ple {

inline constexpr Index kMaxExperts = 256;  // for one token
inline constexpr Index kMaxTaps = 16;

// block = Σ weights rows[slots] + σ(shared_gate) shared
struct Experts {
  Tensor rows;              // [M, N]
  Tensor slots;             // [T, K]; a negative slot is dropped, and its weight is not read
  Tensor weights;           // [T, K]
  Tensor shared = {};       // [T, N]
  Tensor shared_gate = {};  // [T] logits
};

// residual_out = residual + 2 σ(logits / H) block
struct Write {
  Tensor residual;  // [T, H, N]
  Tensor logits;    // [T, H]
  MutableTensor residual_out;
};

// How a norm's gains are stored. There is no default, because a wrong guess is silent.
enum class Gains {
  direct = 1,  // γ, as in GGUF files
  one_plus     // w, with γ = 1 + w, as in the checkpoints of transformers and vLLM
};

// normed = gains x / √(mean(x²) + epsilon), for each stream
struct Norm {
  Tensor gains;  // [H, N]
  Gains convention;
  MutableTensor normed;  // [T, H, N]
  float epsilon = 1e-6F;
};

// A stream's gate is σ(±√|p|), where p = norm(key) · norm(residual) / √N.
struct Gate {
  Tensor key;    // [T, H, N]
  Tensor value;  // [T, N]
  Tensor key_gains;
  Tensor query_gains;
  Tensor conv_gains;
  Gains convention;
  float epsilon = 1e-6F;
  Tensor mask = {};       // [T] uint8; the gates are 0 where it is
  bool shortcut = false;  // one pass in place of three, which changes the last digits
};

struct Gated {
  MutableTensor gated = {};  // [T, H, N]: gate times value
  MutableTensor normed;      // [T, H, N]: its norm, with conv_gains
  MutableTensor gates = {};  // [T, H], float32
};

// B sequences packed along T, and where each keeps its state.
struct Sequences {
  Tensor starts = {};    // [B + 1], from 0 to T; if absent, there is one sequence
  Tensor slots = {};     // [B], all different; if absent, 0 to B - 1
  Tensor accepted = {};  // [B]: how many of its tokens an update commits; if absent, all
};

// A causal depthwise convolution. Its history is [slots, (taps - 1) dilation, H, N]: the last rows
// of `normed`, oldest first, and zero for a new sequence. Only the slots' stride is free.
struct Conv {
  Tensor weight;  // [H, N, taps]
  Index dilation = 3;
};

void moe_combine(const Experts& experts, const MutableTensor& block, const Execution& = {});
void write(const Tensor& block, const Write& write, const Execution& = {});
void grouped_norm(const Tensor& residual, const Norm& norm, const Execution& = {});
void gate(const Tensor& residual, const Gate& gate, const Gated& out, const Execution& = {});

// Each equals its chain of the calls above, bit for bit.
void write_norm(const Tensor& block, const Write& write, const Norm& norm, const Execution& = {});
void combine_write_norm(const Experts& experts, const Write& write, const Norm& norm,
                        const Execution& = {});
void write_gate(const Tensor& block, const Write& write, const Gate& gate, const Gated& out,
                const Execution& = {});
void combine_write_gate(const Experts& experts, const Write& write, const Gate& gate,
                        const Gated& out, const Execution& = {});

// mixed = the mean over streams of σ(logits) normed
struct Mix {
  Tensor logits;        // [T, H, N]
  Tensor normed;        // [T, H, N]
  MutableTensor mixed;  // [T, N]
};
void mix(const Mix&, const Execution& = {});

// residual_out = residual + (gated + silu(conv(normed))). The history is only read.
struct ConvResidual {
  Tensor residual = {};  // zero if absent
  Tensor gated;
  Tensor normed;
  Conv conv;
  Tensor history = {};  // if absent, every sequence is new
  Sequences sequences = {};
  MutableTensor residual_out;
};
void conv_residual(const ConvResidual&, const Execution& = {});

struct UpdateHistory {
  Tensor normed;
  Sequences sequences = {};
  MutableTensor history;
};
void update_history(const UpdateHistory&, const Execution& = {});

// `gate`, `conv_residual` and `update_history`, bit for bit, without storing `gated` or `normed`.
struct Step {
  Tensor residual;
  Gate gate;
  Conv conv;
  MutableTensor history = {};
  Sequences sequences = {};
  MutableTensor residual_out;
  MutableTensor workspace;  // [T, H, 2], float32
  // For draft tokens: leave the history alone, and keep `normed` for `update_history`.
  bool commit = true;
  MutableTensor normed = {};
  bool add_residual = true;
};
void step(const Step&, const Execution& = {});

// The constants of the n-gram hash, as checkpoints carry them. Each order from 2 up has an equal
// share of the heads.
struct Hash {
  Tensor multipliers;  // [order]; the first goes with the current token
  Tensor moduli;       // [heads]
  Tensor offsets;      // [heads]
  Index vocabulary = 248320;
  Index eos = 248044;
};

// Fills in the constants that a configuration implies, as int64.
struct DeriveHash {
  MutableTensor multipliers;
  MutableTensor moduli;
  MutableTensor offsets;
  Index vocabulary = 248320;
  Index layer = 0;  // counts the PLE layers only
  std::uint64_t seed = 1234;
  Index smallest_modulus = 20'000'000;
};
void derive_hash(const DeriveHash&);

// A context is [slots, order - 1]: a sequence's last ids, oldest first, and `eos` for a new one.
struct NgramRows {
  Tensor ids;  // [T]
  Hash hash;
  Tensor context = {};  // only read; if absent, every sequence is new
  Sequences sequences = {};
  MutableTensor rows;  // [T, heads], int64
};
void ngram_rows(const NgramRows&, const Execution& = {});

struct UpdateContext {
  Tensor ids;
  Sequences sequences = {};
  MutableTensor context;
  Index vocabulary = 248320;
};
void update_context(const UpdateContext&, const Execution& = {});

// A uint8 table is GGML's IQ4_NL, with 18 bytes for 32 values. Only the rows asked for are touched,
// so the table may be a mapped file larger than memory.
struct Gather {
  Tensor table;              // [rows, width]
  Tensor rows;               // [T, heads]
  MutableTensor embeddings;  // [T, heads width]
};
void gather(const Gather&, const Execution& = {});

// Multiplies each row by the matrix that it chooses, on the CPU. Neighbours that choose alike share
// one reading of it, and for up to a few dozen of them this is quicker than a BLAS.
struct Linear {
  Tensor inputs;          // [M, K], float32
  Tensor weights;         // [E, O, K], float32, bfloat16 or float16
  Tensor choices = {};    // [M], or else all take the first
  MutableTensor outputs;  // [M, O], float32
};
void linear(const Linear&, const Execution& = {});

}  // namespace assay::ple
