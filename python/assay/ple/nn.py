"""Stand-ins for the `qwen4_exp` modules of transformers, for inference.

Each derives from the module that it replaces, so it has the same constructor, weights and cache.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad, silu
from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen

from assay import ple

# Where transformers' cache keeps them, among a layer's conv states.
_HISTORY, _CONTEXT = 1, 2


def _streams(x: Tensor, width: int) -> Tensor:
    return x.contiguous().view(-1, x.shape[-1] // width, width)


def _starts(ids: Tensor) -> Tensor:
    return torch.arange(len(ids) + 1, device=ids.device) * ids.shape[1]


def _device(x: Tensor) -> str:
    return "cuda" if x.is_cuda else "auto"


class RMSNorm(qwen.Qwen4ExpTextRMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        width = self.group_size or len(self.weight)
        gains = self.weight.view(-1, width)
        normed = ple.grouped_norm(
            _streams(x, width), gains, convention="one_plus", epsilon=self.eps, device=_device(x)
        )
        return normed.view(x.shape)


class GatedResidual(qwen.Qwen4ExpTextGatedResidual):
    def forward(self, hyper_input: Tensor) -> Any:
        normed = RMSNorm.forward(self.hc_norm, hyper_input)
        logits = self.input_mix_weight_up(silu(self.input_mix_weight_down(normed) / self.hc_count))
        mixed = ple.mix(
            _streams(logits, self.hidden_size),
            _streams(normed, self.hidden_size),
            device=_device(normed),
        )
        mixed = mixed.view(*hyper_input.shape[:-1], self.hidden_size)
        if self.block_inject_weight is None:
            return mixed
        return mixed, hyper_input, (self.block_inject_weight(normed) / self.hc_count).sigmoid() * 2


class SparseMoeBlock(qwen.Qwen4ExpTextSparseMoeBlock):
    def forward(self, hidden_states: Tensor) -> Tensor:
        x, experts = hidden_states.flatten(0, -2), self.experts
        _, weights, chosen = self.gate(x)
        by_expert = chosen.flatten().argsort(stable=True)
        # A router marks a dropped slot by the number of experts, so those sort last.
        slots = by_expert.argsort().view_as(chosen).masked_fill(chosen >= experts.num_experts, -1)
        counts = chosen.flatten().bincount(minlength=experts.num_experts).tolist()
        inputs = x[by_expert // chosen.shape[1]]
        rows = torch.empty_like(inputs)
        for expert, (given, out) in enumerate(
            zip(inputs.split(counts), rows.split(counts), strict=True)
        ):
            if len(given) and expert < experts.num_experts:
                gate, up = linear(given, experts.gate_up_proj[expert]).chunk(2, -1)
                out.copy_(linear(experts.act_fn(gate) * up, experts.down_proj[expert]))
        block = ple.moe_combine(
            rows,
            slots,
            weights,
            self.shared_expert(x),
            self.shared_expert_gate(x),
            device=_device(x),
        )
        return block.view(hidden_states.shape)


class NGramEmbedding(qwen.Qwen4ExpTextNGramEmbedding):
    def forward(self, input_ids: Tensor, past_key_values: Any) -> Tensor:
        ids, context = input_ids.long(), None
        batch, length = ids.shape
        if past_key_values is not None:
            begun = past_key_values.has_previous_state(self.layer_idx, state_idx=_CONTEXT)
            added = ids if begun else pad(ids, (self.context_len, 0), value=self.eos_token_id)
            known = past_key_values.update_conv_state(
                added, self.layer_idx, state_idx=_CONTEXT, conv_kernel_size=self.context_len
            )
            context = known[:, -length - self.context_len :][:, : self.context_len]
        constants = ple.NgramHash(
            self.layer_multipliers,
            self.ngram_heads_vocab_sizes,
            self.ngram_heads_offsets,
            self.unigram_vocab_size,
            self.eos_token_id,
        )
        rows = ple.ngram_rows(
            ids.flatten(), constants, context=context, starts=_starts(ids), device=_device(ids)
        )
        table = self.ngram_embedding.weight
        out = table.new_empty(batch, length, self.ngram_heads * table.shape[1])
        ple.gather(table, rows, out=out.flatten(0, 1), device=_device(table))
        return out


class PLELayer(qwen.Qwen4ExpTextPLELayer):
    def forward(
        self,
        hidden_states: Tensor,
        input_ids: Tensor,
        past_key_values: Any,
        conv_mask: Tensor | None = None,
    ) -> Tensor:
        streams, cache = (self.hc_count, self.hidden_size), past_key_values
        embeddings = NGramEmbedding.forward(self.ple_embedding, input_ids, cache).flatten(0, 1)
        norms = (self.norm_key, self.norm_query, self.norm_conv)
        gains = (norm.weight.view(streams) for norm in norms)
        result = ple.step(
            _streams(hidden_states, self.hidden_size),
            _streams(self.key_proj(embeddings), self.hidden_size),
            self.value_proj(embeddings),
            ple.GateGains(*gains, convention="one_plus", epsilon=self.norm_key.eps),
            self.conv1d.weight.view(*streams, -1),
            self._history(cache),
            starts=_starts(input_ids),
            mask=None if conv_mask is None else conv_mask.expand_as(input_ids).flatten() != 0,
            dilation=self.conv1d.dilation[0],
            draft=cache is not None,
            add_residual=False,
            device=_device(hidden_states),
        )
        if cache is not None:
            result, normed = result
            cache.update_conv_state(
                normed.view(hidden_states.shape).mT,
                self.layer_idx,
                state_idx=_HISTORY,
                conv_kernel_size=self.short_conv_state_len,
            )
        return result.view(hidden_states.shape)

    def _history(self, cache: Any) -> Tensor | None:
        if cache is None or not cache.has_previous_state(self.layer_idx, state_idx=_HISTORY):
            return None
        # The cache is [B, H N, rows], and has more rows or fewer while it records the past.
        kept = cache.layers[self.layer_idx].conv_states[_HISTORY]
        rows = pad(kept, (self.short_conv_state_len - kept.shape[-1], 0)).mT.contiguous()
        return rows.unflatten(-1, (self.hc_count, self.hidden_size))


def stand_in(model: torch.nn.Module) -> torch.nn.Module:
    """Turns each of a model's modules that has a stand-in into it, in place."""
    kinds = (RMSNorm, GatedResidual, SparseMoeBlock, NGramEmbedding, PLELayer)
    replacements = {kind.__base__: kind for kind in kinds}
    for module in model.modules():
        if type(module) in replacements:
            module.__class__ = replacements[type(module)]
    return model
