"""Fused MoE-combine, hyper-connection and PLE kernels of Qwen3.8-Flash-Next, for inference.

T is the tokens, H the residual streams and N their width. Arrays with an N axis are all float32 or
all bfloat16. NumPy in gives NumPy out, and PyTorch in gives PyTorch out. `out` takes the arrays to
write to, and may name the residual itself. `assay.ple.nn` has modules for transformers.
"""

import importlib
from types import ModuleType

from assay.ple._lookup import NgramHash, gather, ngram_rows, update_context
from assay.ple._sequences import State, conv_residual, step, update_history
from assay.ple._tables import map_table
from assay.ple._tokens import (
    GateGains,
    combine_write_gate,
    combine_write_norm,
    gate,
    grouped_norm,
    linear,
    mix,
    moe_combine,
    write,
    write_gate,
    write_norm,
)

__all__ = [
    "GateGains",
    "NgramHash",
    "State",
    "combine_write_gate",
    "combine_write_norm",
    "conv_residual",
    "gate",
    "gather",
    "grouped_norm",
    "linear",
    "map_table",
    "mix",
    "moe_combine",
    "ngram_rows",
    "step",
    "update_context",
    "update_history",
    "write",
    "write_gate",
    "write_norm",
]


def __getattr__(name: str) -> ModuleType:
    if name == "nn":
        return importlib.import_module("assay.ple.nn")
    raise AttributeError(f"module 'assay.ple' has no attribute {name!r}")
