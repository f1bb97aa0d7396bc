"""The layer as a PyTorch module."""

from typing import Any

import torch
from torch import Tensor

from assay.density._functions import GATE_BIAS, check_sizes, project, steer
from assay.density._outputs import count_controls

_STORAGE = (torch.float32, torch.float16, torch.bfloat16)
# Every other slot starts with a memory of thousands of steps, which training would seldom reach.
_KEEPING_BIAS = 9.0
_SHUT_GATE = 1e4  # with the other controls at 0, a step then changes nothing


class DensityLayer(torch.nn.Module):
    """A bank of `slots` density matrices of `levels` rows, steered by a sequence of features.

    It maps [B, T, features] to float32 [B, T, slots, levels, levels, 2]. With `storage` set to
    torch.float16 or torch.bfloat16, the features, weight and controls are rounded to that type,
    while the parameters and the states stay in float32.

    With no carry, each slot starts in the pure state of its first level. A step where `mask` [B, T]
    is False leaves the state as it is.
    """

    starts_pure: Tensor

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
        self.register_buffer("starts_pure", torch.tensor(True))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            self.weight.normal_(0, self.features**-0.5)
            gates = self.bias.zero_()[:: count_controls(self.levels)]
            gates.uniform_(*GATE_BIAS)[1::2] = _KEEPING_BIAS
            self.starts_pure.fill_(True)

    # Weights that were stored without this buffer were trained from I/N.
    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if (weight := state_dict.get(f"{prefix}weight")) is not None:
            state_dict.setdefault(f"{prefix}starts_pure", torch.tensor(False, device=weight.device))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not hasattr(self, "starts_pure"):
            self.register_buffer("starts_pure", torch.tensor(False, device=self.weight.device))

    def _start(self, batch: int) -> Tensor:
        """No rotation moves I/N, so from there a slot that never forgets could learn nothing."""
        unit = torch.eye(self.levels, dtype=torch.float32, device=self.weight.device)
        real = torch.where(self.starts_pure, unit * unit[0], unit / self.levels)
        pairs = torch.stack([real, torch.zeros_like(real)], -1)
        return pairs.repeat(batch, self.slots, 1, 1, 1)

    def forward(
        self,
        features: Tensor,
        carry: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        return_carry: bool = False,
    ) -> Any:
        storage = self.storage or self.weight.dtype
        # The layer before may run under autocast, or hand over a transposed view.
        if isinstance(features, Tensor) and features.dtype in _STORAGE:
            features = features.to(storage).contiguous()
        if features.ndim == 3 and features.shape[2] != self.features:
            raise ValueError(
                f"features must have the shape [B, T, {self.features}], not {list(features.shape)}."
            )
        if mask is not None:
            if mask.shape != features.shape[:2] or mask.is_floating_point():
                raise ValueError(
                    f"mask must hold booleans of the shape {list(features.shape[:2])}, "
                    f"not {mask.dtype} of {list(mask.shape)}."
                )
            mask = mask.bool()[..., None]
            features = features.where(mask, 0)  # padding may hold NaN

        device = "cuda" if self.weight.is_cuda else "auto"
        weight, bias = self.weight.to(storage), self.bias.float()
        controls = project(features, weight, bias, levels=self.levels, device=device)
        if mask is not None:
            idle = controls.new_zeros(controls.shape[-1])
            idle[0] = _SHUT_GATE
            controls = controls.where(mask[..., None], idle)
        carry = self._start(len(features)) if carry is None else carry
        return steer(controls, carry, fused=self.fused, return_carry=return_carry, device=device)

    def extra_repr(self) -> str:
        return f"features={self.features}, slots={self.slots}, levels={self.levels}"
