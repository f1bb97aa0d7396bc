"""Each derives from the module that it replaces, and shares its constructor, weights and cache."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, silu
from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen

from assay.ple import _operators as operators

# Where transformers' cache keeps them, among a layer's conv states.
_HISTORY, _CONTEXT = 1, 2
_TYPES = (torch.float32, torch.bfloat16, torch.float16)
_PLAIN = (torch.nn.Parameter, Tensor)


def can_serve(module: torch.nn.Module, x: Tensor) -> bool:
    """If not, it says why, and the caller runs transformers' own code."""
    if torch.is_grad_enabled() and any(t.requires_grad for t in (x, *module.parameters())):
        reason = "compute no gradients. Run the model under torch.no_grad()"
    elif not (x.is_cpu or x.is_cuda):
        reason = f"do not run on {x.device.type}"
    elif x.is_floating_point() and x.dtype not in _TYPES:
        reason = f"do not take {x.dtype}"
    else:
        return True
    if not torch.compiler.is_compiling():  # where a warning would break the graph
        warnings.warn(f"Using transformers' code, since assay's kernels {reason}.", stacklevel=1)
    return False


def weight_of(module: torch.nn.Module) -> Tensor:
    """accelerate loads an offloaded weight only around its own module's call."""
    weight: Tensor = module.weight
    if weight.is_meta and (hook := getattr(module, "_hf_hook", None)) is not None:
        hook.pre_forward(module)
        weight = module.weight
        hook.post_forward(module, None)
    return weight


def gains_of(norm: qwen.Qwen4ExpTextRMSNorm, like: Tensor) -> Tensor:
    weight = weight_of(norm).to(like.device)
    return weight.view(-1, norm.group_size or len(weight))


def _suits_products(weight: Tensor) -> bool:
    """A GPU's own products are as quick, and a quantised weight is not a plain tensor."""
    is_plain = type(weight) in _PLAIN and weight.is_contiguous() and weight.numel() > 0
    return is_plain and weight.is_cpu and weight.dtype in _TYPES


class Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        is_plain = self.bias is None and input.dtype == self.weight.dtype
        suits = is_plain and _suits_products(self.weight) and not torch.is_autocast_enabled("cpu")
        if suits and can_serve(self, input):
            return operators.linear(input, self.weight)
        return super().forward(input)


class RMSNorm(qwen.Qwen4ExpTextRMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        if not can_serve(self, x):
            return super().forward(x)
        return operators.norm(x, gains_of(self, x), self.eps)


class GatedResidual(qwen.Qwen4ExpTextGatedResidual):
    def read(self, normed: Tensor) -> Tensor:
        logits = self.input_mix_weight_up(silu(self.input_mix_weight_down(normed) / self.hc_count))
        return operators.mix(normed, logits, self.hidden_size)

    def forward(self, hyper_input: Tensor) -> Any:
        if not can_serve(self, hyper_input):
            return super().forward(hyper_input)
        normed = self.hc_norm(hyper_input)
        mixed = self.read(normed)
        if self.block_inject_weight is None:
            return mixed
        return mixed, hyper_input, (self.block_inject_weight(normed) / self.hc_count).sigmoid() * 2


class Experts(qwen.Qwen4ExpTextExperts):
    def forward(self, x: Tensor, chosen: Tensor, weights: Tensor, *, apart: bool = False) -> Any:
        """With `apart`, the result is the rows, slots and weights for `moe_combine`."""
        if not apart:
            return super().forward(x, chosen, weights)
        if not _suits_products(self.gate_up_proj):
            slots = torch.arange(len(x), device=x.device)[:, None]
            return super().forward(x, chosen, weights), slots, x.new_ones(slots.shape)
        # A router marks a dropped slot by the number of experts, so those sort last.
        experts, order = chosen.flatten().sort(stable=True)
        slots = order.argsort().view_as(chosen).masked_fill(chosen >= self.num_experts, -1)
        rows = operators.linear_by_expert(x[order // chosen.shape[1]], self.gate_up_proj, experts)
        gate, up = rows.chunk(2, -1)
        rows = operators.linear_by_expert(self.act_fn(gate) * up, self.down_proj, experts)
        return rows, slots, weights


class SparseMoeBlock(qwen.Qwen4ExpTextSparseMoeBlock):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.experts.__class__ = Experts

    def apart(self, hidden_states: Tensor) -> list[Tensor]:
        """The first five arguments of `moe_combine`."""
        x = hidden_states.flatten(0, -2)
        _, weights, chosen = self.gate(x)
        routed = self.experts(x, chosen, weights, apart=True)
        return [*routed, self.shared_expert(x), self.shared_expert_gate(x)]

    def forward(self, hidden_states: Tensor) -> Tensor:
        if not can_serve(self, hidden_states):
            return super().forward(hidden_states)
        return operators.combine(self.apart(hidden_states)).view(hidden_states.shape)


class NGramEmbedding(qwen.Qwen4ExpTextNGramEmbedding):
    mapped: operators.MappedTable | None = None

    def forward(self, input_ids: Tensor, past_key_values: Any) -> Tensor:
        if self.mapped is None and not can_serve(self, input_ids):
            return super().forward(input_ids, past_key_values)
        ids, context = input_ids.long(), None
        if past_key_values is not None:
            begun = past_key_values.has_previous_state(self.layer_idx, state_idx=_CONTEXT)
            added = ids if begun else pad(ids, (self.context_len, 0), value=self.eos_token_id)
            known = past_key_values.update_conv_state(
                added, self.layer_idx, state_idx=_CONTEXT, conv_kernel_size=self.context_len
            )
            context = known[:, -ids.shape[1] - self.context_len :][:, : self.context_len]

        # The table may be too large for the device that the rest is on, so the ids go to it.
        table = weight_of(self.ngram_embedding) if self.mapped is None else None
        place = "cpu" if table is None else table.device
        constants = self.layer_multipliers, self.ngram_heads_vocab_sizes, self.ngram_heads_offsets
        rows = operators.ngram_rows(
            ids.to(place),
            None if context is None else context.to(place),
            [constant.to(place) for constant in constants],
            self.unigram_vocab_size,
            self.eos_token_id,
        )
        if self.mapped is None:
            found = operators.gather(rows, table)
        else:
            found = operators.gather_mapped(rows, self.mapped.number)
        return found.to(ids.device, self.ngram_embedding.weight.dtype).unflatten(0, ids.shape)


class PLELayer(qwen.Qwen4ExpTextPLELayer):
    def __init__(self, config: Any, layer_idx: int, ple_layer_index: int) -> None:
        super().__init__(config, layer_idx, ple_layer_index)
        self.ple_embedding.__class__ = NGramEmbedding

    def forward(
        self,
        hidden_states: Tensor,
        input_ids: Tensor,
        past_key_values: Any,
        conv_mask: Tensor | None = None,
    ) -> Tensor:
        x, cache = hidden_states, past_key_values
        if not can_serve(self, x):
            return super().forward(x, input_ids, cache, conv_mask)
        embeddings = self.ple_embedding(input_ids, cache)
        added, normed = operators.step(
            x,
            self.key_proj(embeddings),
            self.value_proj(embeddings),
            [gains_of(norm, x) for norm in (self.norm_key, self.norm_query, self.norm_conv)],
            self.norm_key.eps,
            weight_of(self.conv1d),
            self.conv1d.dilation[0],
            self._history(cache),
            conv_mask,
        )
        if cache is not None:
            rows = self.short_conv_state_len
            cache.update_conv_state(
                normed.mT, self.layer_idx, state_idx=_HISTORY, conv_kernel_size=rows
            )
        return added

    def _history(self, cache: Any) -> Tensor | None:
        if cache is None or not cache.has_previous_state(self.layer_idx, state_idx=_HISTORY):
            return None
        # The cache is [B, H N, rows], and has more rows or fewer while it records the past.
        kept = cache.layers[self.layer_idx].conv_states[_HISTORY]
        return pad(kept, (self.short_conv_state_len - kept.shape[-1], 0)).mT
