"""Fusion across modules: each write to the residual also takes the next read's norm."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules import module as every_module
from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen

from assay.ple import _operators as operators
from assay.ple._modules import GatedResidual, SparseMoeBlock, can_serve, gains_of


def _is_watched(*modules: torch.nn.Module) -> bool:
    """A hook may read or change what a fused kernel would never store."""
    hooks = [every_module._global_forward_hooks, every_module._global_forward_pre_hooks]
    return any(hooks) or any(m._forward_hooks or m._forward_pre_hooks for m in modules)


class Relay:
    """Hands a norm from one layer to the next, during one call of the whole model."""

    def __init__(self, layers: list[torch.nn.Module]) -> None:
        self.next_norms = [
            None
            if following.ple is not None or _is_watched(layer, following)
            else following.attn_hyper_connection.hc_norm
            for layer, following in pairwise(layers)
        ]
        self.normed: Tensor | None = None

    def advance(self) -> tuple[Tensor | None, Any]:
        """The norm of this layer's input if it is known, and the module that norms its output."""
        normed, self.normed = self.normed, None
        return normed, self.next_norms.pop(0) if self.next_norms else None


def add_relay(model: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A hook on the text model, which passes its keywords on to each layer."""
    layers = list(model.layers)[: model.config.num_hidden_layers]
    # torch.compile would make a graph for each way in which a layer begins and ends.
    if (
        torch.compiler.is_compiling()
        or model.training
        or not all(isinstance(layer, DecoderLayer) for layer in layers)
    ):
        return args, kwargs
    return args, kwargs | {"relay": Relay(layers)}


class DecoderLayer(qwen.Qwen4ExpTextDecoderLayer):
    def _can_fuse(self, x: Tensor) -> bool:
        first, second = self.attn_hyper_connection, self.mlp_hyper_connection
        return (
            (type(first), type(second), type(self.mlp))
            == (GatedResidual, GatedResidual, SparseMoeBlock)
            and not _is_watched(first, first.hc_norm, second, second.hc_norm, self.mlp)
            and can_serve(self, x)
        )

    def forward(
        self,
        hidden_states: Tensor,
        position_embeddings: tuple[Tensor, Tensor],
        attention_mask: Tensor | None = None,
        conv_mask: Tensor | None = None,
        past_key_values: Any = None,
        ple_input_ids: Tensor | None = None,
        relay: Relay | None = None,
        **kwargs: Any,
    ) -> Tensor:
        x, cache = hidden_states, past_key_values
        normed, next_norm = (None, None) if relay is None else relay.advance()
        if not self._can_fuse(x):
            given = position_embeddings, attention_mask, conv_mask, cache, ple_input_ids
            return super().forward(x, *given, **kwargs)
        if self.ple is not None:
            x = x + self.ple(x, ple_input_ids, cache, conv_mask=conv_mask)

        first, second = self.attn_hyper_connection, self.mlp_hyper_connection
        normed = first.hc_norm(x) if normed is None else normed.to(x.device)
        block = first.read(normed)
        if self.layer_type == "linear_attention":
            block = self.linear_attn(block, cache_params=cache, attention_mask=conv_mask, **kwargs)
        else:
            kwargs |= {"attention_mask": attention_mask, "past_key_values": cache}
            block, _ = self.self_attn(block, position_embeddings, **kwargs)
        logits, norm = first.block_inject_weight(normed), second.hc_norm
        x, normed = operators.write_norm(x, logits, block, gains_of(norm, x), norm.eps)

        experts, logits = self.mlp.apart(second.read(normed)), second.block_inject_weight(normed)
        if relay is None or next_norm is None:
            return operators.write(x, logits, operators.combine(experts))
        gains = gains_of(next_norm, x)
        x, relay.normed = operators.combine_write_norm(x, logits, experts, gains, next_norm.eps)
        return x
