"""The layer as a PyTorch module."""

from typing import Any

import torch
from torch import Tensor

from assay.density._functions import GATE_BIAS, check_sizes, layer
from assay.density._outputs import count_controls

_STORAGE = (torch.float32, torch.float16, torch.bfloat16)


class DensityLayer(torch.nn.Module):
    """A bank of `slots` density matrices of `levels` rows, steered by a sequence of features.

    It maps [B, T, features] to float32 [B, T, slots, levels, levels, 2]. With `storage` set to
    torch.float16 or torch.bfloat16, the features, weight and controls are rounded to that type,
    while the parameters and the states stay in float32.
    """

    def __init__(
        self,
        features: int,
        slots: int,
        levels: int = 3,
        *,
        storage: torch.dtype | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__()
        check_sizes(features, slots, levels)
        if storage is not None and storage not in _STORAGE:
            raise ValueError(f"storage must be torch.float32, float16 or bfloat16, not {storage}.")
        self.features, self.slots, self.levels = features, slots, levels
        self.storage, self.fused = storage, fused
        self.weight = torch.nn.Parameter(torch.empty(slots * count_controls(levels), features))
        self.bias = torch.nn.Parameter(torch.empty(slots * count_controls(levels)))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            self.weight.normal_(0, self.features**-0.5)
            self.bias.zero_()[:: count_controls(self.levels)].uniform_(*GATE_BIAS)

    def forward(
        self, features: Tensor, carry: Tensor | None = None, *, return_carry: bool = False
    ) -> Any:
        storage = self.storage or self.weight.dtype
        # The layer before may run under autocast, or hand over a transposed view.
        if isinstance(features, Tensor) and features.dtype in _STORAGE:
            features = features.to(storage).contiguous()
        if features.ndim == 3 and features.shape[2] != self.features:
            raise ValueError(
                f"features must have the shape [B, T, {self.features}], not {list(features.shape)}."
            )
        return layer(
            features,
            self.weight.to(storage),
            self.bias.float(),
            carry,
            levels=self.levels,
            fused=self.fused,
            return_carry=return_carry,
            device="cuda" if self.weight.is_cuda else "auto",
        )

    def extra_repr(self) -> str:
        return f"features={self.features}, slots={self.slots}, levels={self.levels}"
