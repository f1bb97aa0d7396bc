"""The shape and type of each kernel's outputs, which NumPy, PyTorch and its compiler all need."""

from collections.abc import Callable
from typing import Any

from assay._tensors import Array, type_name

Outputs = dict[str, tuple[tuple[int, ...], str]]


def count_controls(levels: int) -> int:
    """P, the number of controls that one slot takes at each step."""
    return levels * (levels + 2)


def _like(array: Array) -> tuple[tuple[int, ...], str]:
    return tuple(array.shape), type_name(array)


def _state_type(array: Array) -> str:
    return "float64" if type_name(array) == "float64" else "float32"


def _matrices(controls: Array) -> tuple[tuple[int, ...], str]:
    # The kernel refuses any other count.
    levels = 2 if controls.shape[3] == 8 else 3 if controls.shape[3] == 15 else 4
    return (*controls.shape[:3], levels, levels, 2), _state_type(controls)


def _carry(matrices: tuple[tuple[int, ...], str]) -> tuple[tuple[int, ...], str]:
    shape, kind = matrices
    return (shape[0], *shape[2:]), kind


def _scan(a: Array, **_: Any) -> Outputs:
    return {"states": _like(a), "carry_out": _carry(_like(a))}


def _scan_backward(a: Array, **_: Any) -> Outputs:
    return {"grad_a": _like(a), "grad_c": _like(a), "grad_carry": _carry(_like(a))}


def _project(features: Array, weight: Array, levels: int, **_: Any) -> Outputs:
    each = count_controls(levels)
    return {"controls": ((*features.shape[:2], weight.shape[0] // each, each), type_name(features))}


def _project_backward(features: Array, weight: Array, wanted: list[bool], **_: Any) -> Outputs:
    every = {
        "grad_features": _like(features),
        "grad_weight": _like(weight),
        "grad_bias": ((weight.shape[0],), _state_type(features)),
    }
    return {name: every[name] for name, needed in zip(every, wanted, strict=True) if needed}


def _controlled_scan(controls: Array, **_: Any) -> Outputs:
    return {"states": _matrices(controls), "carry_out": _carry(_matrices(controls))}


def _controlled_scan_backward(controls: Array, **_: Any) -> Outputs:
    return {"grad_controls": _like(controls), "grad_carry": _carry(_matrices(controls))}


def _controller(controls: Array, **_: Any) -> Outputs:
    return {"a": _matrices(controls), "c": _matrices(controls)}


def _controller_backward(controls: Array, **_: Any) -> Outputs:
    return {"grad_controls": _like(controls)}


OUTPUTS: dict[str, Callable[..., Outputs]] = {
    "scan": _scan,
    "scan_backward": _scan_backward,
    "project": _project,
    "project_backward": _project_backward,
    "controlled_scan": _controlled_scan,
    "controlled_scan_backward": _controlled_scan_backward,
    "controller": _controller,
    "controller_backward": _controller_backward,
}
