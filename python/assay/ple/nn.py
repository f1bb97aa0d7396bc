"""Stand-ins for the `qwen4_exp` modules of transformers, for inference."""

import warnings
from types import MethodType

import torch
from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen

from assay._tensors import Array
from assay.ple._layers import DecoderLayer, add_relay
from assay.ple._modules import (
    Experts,
    GatedResidual,
    Linear,
    NGramEmbedding,
    PLELayer,
    RMSNorm,
    SparseMoeBlock,
)
from assay.ple._operators import MappedTable
from assay.ple._tables import width_of

__all__ = [
    "DecoderLayer",
    "Experts",
    "GatedResidual",
    "Linear",
    "NGramEmbedding",
    "PLELayer",
    "RMSNorm",
    "SparseMoeBlock",
    "stand_in",
]

_KINDS = (DecoderLayer, Experts, GatedResidual, NGramEmbedding, PLELayer, RMSNorm, SparseMoeBlock)
_STOCK = {kind.__base__: kind for kind in _KINDS}


def _turn_into(module: torch.nn.Module, kind: type[torch.nn.Module]) -> bool:
    """False if another program has given the module code of its own."""
    # accelerate wraps a module's forward, and keeps the original under this name.
    slot = "_old_forward" if "_old_forward" in vars(module) else "forward"
    bound = vars(module).get(slot)
    is_stock = bound is None or getattr(bound, "__func__", None) is type(module).forward
    is_whole = kind is not SparseMoeBlock or type(module.experts) is Experts
    if type(module) is not kind.__base__ or not is_stock or not is_whole:
        return False
    module.__class__ = kind
    if bound is not None:
        setattr(module, slot, MethodType(kind.forward, module))
    return True


def _map_into(model: torch.nn.Module, table: Array) -> None:
    users = [module for module in model.modules() if isinstance(module, NGramEmbedding)]
    if len(users) != 1:
        raise ValueError(f"A table is for one n-gram embedding, and this model has {len(users)}.")
    rows, width = users[0].total_vocab_size, users[0].ngram_embedding.embedding_dim
    if table.shape[0] < rows or width_of(table) != width:
        raise ValueError(
            f"The model needs a table of {rows} rows of {width}, "
            f"not {table.shape[0]} of {width_of(table)}."
        )
    users[0].mapped = MappedTable(table)


def stand_in(model: torch.nn.Module, *, table: Array | None = None) -> torch.nn.Module:
    """Turns each of a model's modules that has a stand-in into it, in place.

    `table`, from `map_table`, is then read in place of the n-gram embedding's weight.
    """
    left = []
    for name, module in reversed(list(model.named_modules())):  # parts before their wholes
        for stock, kind in _STOCK.items():
            if isinstance(module, stock) and not (
                isinstance(module, kind) or _turn_into(module, kind)
            ):
                left.append(name or type(module).__name__)
        if isinstance(module, _KINDS):
            for place, part in module.named_modules():
                # torch.compile gives up on the indexer, and would make a graph of each part of it.
                if type(part) is torch.nn.Linear and "indexer" not in place:
                    _turn_into(part, Linear)
        is_text_model = isinstance(module, qwen.Qwen4ExpTextModel)
        if is_text_model and add_relay not in module._forward_pre_hooks.values():
            module.register_forward_pre_hook(add_relay, with_kwargs=True)
    if not any(isinstance(module, _KINDS) for module in model.modules()):
        raise ValueError(f"{type(model).__name__} has no module of qwen4_exp to stand in for.")
    if left:
        warnings.warn(
            f"{len(left)} modules, such as {left[-1]}, have code of their own and keep it.",
            stacklevel=2,
        )
    if table is not None:
        _map_into(model, table)
    return model
