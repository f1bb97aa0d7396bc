#include "ple/checks.h"

#include <bitset>
#include <cmath>
#include <limits>

#include "core/reject.h"
#include "ple/indices.h"

namespace assay::ple {
namespace {

constexpr Index kMaxDilation = Index{1} << 20;

void require_norm(Gains convention, float epsilon) {
  if (convention != Gains::direct && convention != Gains::one_plus) {
    reject("convention must say whether the gains are direct or one_plus.");
  }
  if (!(epsilon >= 0) || std::isinf(epsilon)) reject("epsilon cannot be {}.", epsilon);
}

// Marks one window of the slots at a time, so that it needs no allocation.
void require_distinct(const Tensor& slots, Index end) {
  constexpr Index kWindow = Index{1} << 15;
  for (Index first = 0, next = end; first < end; first = std::exchange(next, end)) {
    std::bitset<kWindow> seen;
    for (Index i = 0; i < slots.shape[0]; ++i) {
      const Index slot = index_at(slots, i);
      if (slot - first >= kWindow) next = std::min(next, slot);
      if (slot < first || slot - first >= kWindow) continue;
      if (seen[slot - first]) reject("state_slots gives slot {} to two sequences.", slot);
      seen[slot - first] = true;
    }
  }
}

}  // namespace

void require_indices(std::string_view name, const Tensor& x) {
  require_type(name, x, {ElementType::int32, ElementType::int64});
}

void Call::require_within(std::string_view name, const Tensor& x, Index lowest, Index end,
                          std::string_view of_what) const {
  if (x.size() == 0 || on_gpu()) return;
  const bool table = x.shape.rank() == 2;
  for (Index i = 0; i < x.shape[0]; ++i) {
    for (Index j = 0; j < (table ? x.shape[1] : 1); ++j) {
      const Index value = index_at(x, i, j);
      if (value >= lowest && value < end) continue;
      reject("{}[{}{}] is {}, but there are {} {}.", name, i, table ? fmt::format(", {}", j) : "",
             value, end, of_what);
    }
  }
}

Call::Call(const Execution& execution) : execution_(execution) {
  if (execution.device == Device::cuda) queue_.emplace(execution.gpu);
}

const Backend& Call::finish_checks() const {
  require_apart(outputs_.all(), inputs_.all());
  if (!queue_) return exact() ? reference_backend() : cpu_backend();
  queue_->require_reachable(inputs_.all());
  queue_->require_reachable(outputs_.all());
  return cuda_backend();
}

void Call::require_storage(std::string_view name, const Tensor& x) const {
  if (exact() && x.type == ElementType::float64) return;
  require_type(name, x, {ElementType::float32, ElementType::bfloat16});
}

void Call::shape_from_streams(std::string_view name, const Tensor& streams) {
  require_rank(name, streams, 3, "[T, H, N]");
  require_storage(name, streams);
  require_tensor(name, streams, streams.type, streams.shape, 1);
  shape_ = {streams.shape[0], streams.shape[1], streams.shape[2], streams.type};
  if (shape_.streams == 0 || shape_.width == 0) reject("{} needs a stream and a column.", name);
}

void Call::shape_from(const Experts& experts) {
  require_rank("rows", experts.rows, 2, "[M, N]");
  require_rank("slots", experts.slots, 2, "[T, K]");
  require_storage("rows", experts.rows);
  shape_ = {experts.slots.shape[0], 1, experts.rows.shape[1], experts.rows.type};
  if (shape_.width == 0) reject("rows needs a column.");
}

void Call::reads(std::string_view name, const Tensor& x, ElementType type, const Extents& shape) {
  require_tensor(name, x, type, shape, 1);
  inputs_.add(name, x);
}

void Call::reads_streams(std::string_view name, const Tensor& x) {
  reads(name, x, shape_.type, streams());
}

void Call::reads_block(std::string_view name, const Tensor& x) {
  reads(name, x, shape_.type, {shape_.tokens, shape_.width});
}

void Call::reads_numbers(std::string_view name, const Tensor& x, const Extents& shape,
                         int free_axes) {
  require_storage(name, x);
  require_tensor(name, x, x.type, shape, free_axes);
  inputs_.add(name, x);
}

void Call::reads_indices(std::string_view name, const Tensor& x, const Extents& shape) {
  if (x) require_indices(name, x);
  require_tensor(name, x, x.type, shape, shape.rank());
  inputs_.add(name, x);
}

void Call::writes(std::string_view name, const MutableTensor& x, ElementType type,
                  const Extents& shape) {
  require_tensor(name, x, type, shape);
  outputs_.add(name, x);
}

void Call::writes_streams(std::string_view name, const MutableTensor& x) {
  writes(name, x, shape_.type, streams());
}

void Call::updates_residual(const Tensor& residual, const MutableTensor& residual_out) {
  writes_streams("residual_out", residual_out);
  if (!residual) return;
  require_tensor("residual", residual, shape_.type, streams(), 1);
  const bool in_place = residual.data == residual_out.data &&
                        (shape_.tokens == 1 || residual.strides[0] == residual_out.strides[0]);
  if (!in_place) inputs_.add("residual", residual);
}

void Call::check(const Experts& experts) {
  require_rank("rows", experts.rows, 2, "[M, N]");
  require_rank("slots", experts.slots, 2, "[T, K]");
  const Extents choices{shape_.tokens, experts.slots.shape[1]};
  if (choices[1] > kMaxExperts) {
    reject("slots may give a token at most {} experts, not {}.", kMaxExperts, choices[1]);
  }
  reads("rows", experts.rows, shape_.type, {experts.rows.shape[0], shape_.width});
  reads_indices("slots", experts.slots, choices);
  reads_numbers("weights", experts.weights, choices, 2);
  if (experts.shared || experts.shared_gate) {
    reads_block("shared", experts.shared);
    reads_numbers("shared_gate", experts.shared_gate, {shape_.tokens}, 1);
  }
  require_within("slots", experts.slots, std::numeric_limits<Index>::min(), experts.rows.shape[0],
                 "rows");
}

void Call::check(const Write& write) {
  reads_numbers("logits", write.logits, {shape_.tokens, shape_.streams}, 2);
  updates_residual(write.residual, write.residual_out);
}

void Call::check_gains(std::string_view name, const Tensor& gains) {
  reads_numbers(name, gains, {shape_.streams, shape_.width}, 0);
}

void Call::check(const Norm& norm) {
  check_gains("gains", norm.gains);
  require_norm(norm.convention, norm.epsilon);
  writes_streams("normed", norm.normed);
}

void Call::check(const Gate& gate) {
  reads_streams("key", gate.key);
  reads_block("value", gate.value);
  check_gains("key_gains", gate.key_gains);
  check_gains("query_gains", gate.query_gains);
  check_gains("conv_gains", gate.conv_gains);
  require_norm(gate.convention, gate.epsilon);
  if (gate.mask) reads("mask", gate.mask, ElementType::uint8, {shape_.tokens});
}

void Call::check(const Gated& out) {
  if (out.gated) writes_streams("gated", out.gated);
  writes_streams("normed", out.normed);
  if (out.gates) writes("gates", out.gates, ElementType::float32, {shape_.tokens, shape_.streams});
}

Index Call::check(const Conv& conv) {
  require_rank("conv_weight", conv.weight, 3, "[H, N, taps]");
  const Index taps = conv.weight.shape[2];
  if (taps < 1 || taps > kMaxTaps) {
    reject("conv_weight must have from 1 to {} taps, not {}.", kMaxTaps, taps);
  }
  if (conv.dilation < 1 || conv.dilation > kMaxDilation) {
    reject("dilation must be from 1 to {}, not {}.", kMaxDilation, conv.dilation);
  }
  reads_numbers("conv_weight", conv.weight, {shape_.streams, shape_.width, taps}, 0);
  return (taps - 1) * conv.dilation;
}

void Call::check(const Sequences& sequences) {
  const Batch batch(sequences, shape_.tokens);
  if (const Tensor& starts = sequences.starts) {
    require_rank("starts", starts, 1, "[B + 1]");
    reads_indices("starts", starts, starts.shape);
    if (starts.size() == 0 || (!on_gpu() && (index_at(starts, 0) != 0 ||
                                             index_at(starts, batch.size()) != shape_.tokens))) {
      reject("starts must run from 0 to the number of tokens, {}.", shape_.tokens);
    }
    for (Index i = 0; i < batch.size() && !on_gpu(); ++i) {
      if (index_at(starts, i + 1) < index_at(starts, i)) reject("starts falls after entry {}.", i);
    }
  }
  if (sequences.slots) reads_indices("state_slots", sequences.slots, {batch.size()});
  if (!sequences.accepted) return;
  reads_indices("accepted", sequences.accepted, {batch.size()});
  for (Index i = 0; i < batch.size() && !on_gpu(); ++i) {
    const Sequence sequence = batch[i];
    if (sequence.accepted >= 0 && sequence.accepted <= sequence.end - sequence.first) continue;
    reject("accepted[{}] is {}, but that sequence has {} tokens.", i, sequence.accepted,
           sequence.end - sequence.first);
  }
}

void Call::check_state(std::string_view name, const Tensor& state, ElementType type,
                       const Extents& each, const Sequences& sequences, bool written) {
  check(sequences);
  if (!state) {
    if (sequences.slots) reject("state_slots is given, but {} is missing.", name);
    return;
  }
  const Index slots = state.shape[0];
  Extents shape{slots};
  for (const Index extent : each) shape.push_back(extent);
  require_tensor(name, state, type, shape, 1);
  (written ? outputs_ : inputs_).add(name, state);
  if (slots > 1 && std::abs(state.strides[0]) < state.size() / slots) {
    reject("The slots of {} overlap in memory.", name);
  }
  if (sequences.slots) {
    require_within("state_slots", sequences.slots, 0, slots, "slots of state");
    if (!on_gpu()) require_distinct(sequences.slots, slots);
  } else if (const Index needed = Batch(sequences, shape_.tokens).size(); needed > slots) {
    reject("{} has {} slots, but there are {} sequences.", name, slots, needed);
  }
}

}  // namespace assay::ple
