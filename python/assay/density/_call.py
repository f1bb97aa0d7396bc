"""Runs a kernel on NumPy's or CuPy's arrays, or as a PyTorch operator."""

from functools import partial
from typing import Any

from assay import _density, _gpu, _tensors
from assay._arguments import text
from assay._tensors import Array
from assay.density._outputs import OUTPUTS

_OPTIONAL = ("carry", "bias", "grad_states", "grad_carry_out")
_AXES = {
    "a": "B, T, G, N, N, 2",
    "controls": "B, T, G, P",
    "features": "B, T, F",
    "weight": "G P, F",
}


def check(arrays: dict[str, Array]) -> bool:
    """Enough to size the outputs; the kernel checks the rest. Returns whether they are tensors."""
    torch = _tensors.check_arrays(
        {name: value for name, value in arrays.items() if name not in _OPTIONAL},
        {name: value for name, value in arrays.items() if name in _OPTIONAL},
        meta=True,
    )
    for name, value in arrays.items():
        if name in _AXES:
            _tensors.check_rank(name, value, _AXES[name])
    return torch


def call(
    kernel: str, device: str, threads: int | None, arrays: dict[str, Array], **options: Any
) -> tuple[Array, ...]:
    """`arrays` and `options` come in the operator's order."""
    where = text("device", device), _tensors.thread_count(threads)
    if check(arrays):
        from assay.density._transforms import apply

        result = apply(kernel, *arrays.values(), *options.values(), *where)
        return tuple(result) if isinstance(result, tuple | list) else (result,)
    kinds = OUTPUTS[kernel](**arrays, **options)
    first = next(iter(arrays.values()))
    on_gpu = _gpu.holds(first)
    empty = partial(_gpu.empty, first) if on_gpu else _tensors.empty
    outputs = {name: empty(*kind) for name, kind in kinds.items()}
    given = arrays | options | outputs
    if on_gpu:
        given = {name: _gpu.export(value) for name, value in given.items()}
        given["gpu"] = _gpu.place(first)
    getattr(_density, kernel)(*where, given)
    return tuple(outputs.values())
