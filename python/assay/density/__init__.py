"""A differentiable scan over small complex matrices: state = A state A† + C.

B is the batch, T the steps, G the slots, N the levels (2, 3 or 4), F the features and P = N² + 2N
the controls of a slot. Matrices are float32 [B, T, G, N, N, 2], real part first, and a carry is
[B, G, N, N, 2]. NumPy in gives NumPy out, and each function has a `_backward`. PyTorch in gives
PyTorch out, and gradients flow.
"""

from typing import Any

from assay.density._functions import (
    controlled_scan,
    controlled_scan_backward,
    controller,
    controller_backward,
    initial_parameters,
    layer,
    layer_backward,
    project,
    project_backward,
    scan,
    scan_backward,
)
from assay.density._outputs import count_controls

__all__ = [
    "controlled_scan",
    "controlled_scan_backward",
    "controller",
    "controller_backward",
    "count_controls",
    "initial_parameters",
    "layer",
    "layer_backward",
    "project",
    "project_backward",
    "scan",
    "scan_backward",
]


def __getattr__(name: str) -> Any:
    if name == "DensityLayer":
        from assay.density.nn import DensityLayer

        return DensityLayer
    raise AttributeError(f"module 'assay.density' has no attribute {name!r}")
