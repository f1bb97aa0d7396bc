"""Forward derivatives of the kernels, in PyTorch's own operations. A missing tangent is zero."""

import torch
from torch import Tensor

from assay.density._outputs import OUTPUTS

_FLOOR = 0.01  # of the prepared state S


def _complex(pairs: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0], pairs[..., 1])


def _pairs(matrices: Tensor) -> Tensor:
    return torch.stack([matrices.real, matrices.imag], -1)


def scan_source(
    a: Tensor, carry: Tensor | None, states: Tensor, d_a: Tensor | None, d_c: Tensor | None
) -> Tensor:
    """The tangent follows the same recurrence as the state, with this in place of C."""
    source = torch.zeros_like(a) if d_c is None else d_c
    if d_a is None:
        return source
    batch, _, slots, n = a.shape[:4]
    if carry is None:
        mixed = torch.eye(n, dtype=a.dtype, device=a.device) / n
        carry = torch.stack([mixed, 0 * mixed], -1).expand(batch, slots, n, n, 2)
    before = _complex(torch.cat([carry[:, None], states], 1)[:, :-1])
    step, d_step = _complex(a), _complex(d_a)
    return source + _pairs(d_step @ before @ step.mH + step @ before @ d_step.mH)


def project(controls: Tensor, features: Tensor, weight: Tensor, *tangents: Tensor | None) -> Tensor:
    wide = torch.promote_types(features.dtype, torch.float32)
    d_features, d_weight, d_bias = (None if d is None else d.to(wide) for d in tangents)
    total = controls.new_zeros(*features.shape[:2], len(weight), dtype=wide)
    if d_features is not None:
        total = total + d_features @ weight.to(wide).T
    if d_weight is not None:
        total = total + features.to(wide) @ d_weight.T
    if d_bias is not None:
        total = total + d_bias
    return total.to(controls.dtype).reshape(controls.shape)


def _generator(h: Tensor, n: int) -> Tensor:
    """H, from the controls after the gate."""
    real, imaginary = h[..., n - 1 :: 2], h[..., n::2]
    places = torch.eye(n * n, dtype=h.dtype, device=h.device).view(n, n, n * n)
    above = places[tuple(torch.triu_indices(n, n, 1))]
    upper = torch.complex(real @ above, imaginary @ above).unflatten(-1, (n, n))
    diagonal = torch.cat([h[..., : n - 1], -h[..., : n - 1].sum(-1, keepdim=True)], -1)
    return upper + upper.mH + diagonal.diag_embed()


def controller(controls: Tensor, d_controls: Tensor) -> tuple[Tensor, Tensor]:
    """Of A and C, by the formulas in the manual."""
    shape, kind = OUTPUTS["controller"](controls=controls)["a"]
    n, dtype = shape[3], getattr(torch, kind)
    z, d_z = controls.to(dtype), d_controls.to(dtype)
    identity = torch.eye(n, dtype=dtype, device=z.device)
    kept, lost, d_gate = (
        z[..., :1, None].sigmoid(),
        (-z[..., :1, None]).sigmoid(),
        d_z[..., :1, None],
    )

    free = z[..., 1 : n * n]
    shrink = 2 / torch.hypot(free, torch.full_like(free, 2))
    inverse = torch.linalg.inv(identity + 1j * _generator(free * shrink, n))
    d_unitary = -2j * inverse @ _generator(d_z[..., 1 : n * n] * shrink**3, n) @ inverse
    d_a = kept.sqrt() * (lost * d_gate / 2 * (2 * inverse - identity) + d_unitary)

    v, d_v = (_complex(x[..., n * n :].unflatten(-1, (n, 1, 2))) for x in (z, d_z))
    norm = (v.mH @ v).real + _FLOOR * n
    prepared = (v @ v.mH + _FLOOR * identity) / norm
    d_prepared = (d_v @ v.mH + v @ d_v.mH - 2 * (v.mH @ d_v).real * prepared) / norm
    return _pairs(d_a), _pairs(lost * (d_prepared - kept * d_gate * prepared))
