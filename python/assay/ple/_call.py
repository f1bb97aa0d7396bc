"""Runs a kernel. A decoding step lasts microseconds, so arguments are examined only on failure."""

import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from assay import _gpu, _ple, _tensors
from assay._arguments import text
from assay._tensors import Array

Arrays = dict[str, Array]
Kernel = Callable[[str, int, dict[str, object]], None]

# Small inputs that are often written as lists. A call on a GPU sends them there.
_SENT = {"ids", "slots", "starts", "state_slots", "accepted", "multipliers", "moduli", "offsets"}

# Autograd must learn that these have changed, in case it has saved them.
_WRITTEN: dict[Kernel, tuple[str, ...]] = {
    _ple.moe_combine: ("block",),
    _ple.write: ("residual_out",),
    _ple.grouped_norm: ("normed",),
    _ple.write_norm: ("residual_out", "normed"),
    _ple.combine_write_norm: ("residual_out", "normed"),
    _ple.linear: ("outputs",),
    _ple.mix: ("mixed",),
    _ple.gate: ("gated", "normed"),
    _ple.write_gate: ("residual_out", "gated", "normed"),
    _ple.combine_write_gate: ("residual_out", "gated", "normed"),
    _ple.ngram_rows: ("rows",),
    _ple.update_context: ("context",),
    _ple.gather: ("embeddings",),
    _ple.step: ("residual_out", "history"),
    _ple.conv_residual: ("residual_out",),
    _ple.update_history: ("history",),
}


@functools.cache
def _torch_support() -> ModuleType:
    return importlib.import_module("assay._torch")


def run(kernel: Kernel, arrays: Arrays, device: str, threads: int | None, **options: Any) -> None:
    count = 0 if threads is None else _tensors.thread_count(threads)
    torch, tensors = sys.modules.get("torch"), False
    try:
        for name, value in (_for_gpu(arrays, options) if device == "cuda" else arrays).items():
            if value is None:
                continue
            if torch is not None and isinstance(value, torch.Tensor):
                if value.requires_grad and torch.is_grad_enabled():
                    raise ValueError(
                        f"{name} requires a gradient, which ple does not compute: "
                        "call it under torch.no_grad() or torch.inference_mode()."
                    )
                options[name] = torch.utils.dlpack.to_dlpack(value)
                tensors = True
            else:
                options[name] = value
        if tensors and torch is not None:
            count, options["openmp"] = count or torch.get_num_threads(), _torch_support().OPENMP
        kernel(device, count, options)
        if torch is not None and (tensors or device == "cuda"):
            for name in _WRITTEN.get(kernel, ()):
                if isinstance(value := arrays.get(name), torch.Tensor) and not value.is_inference():
                    torch.autograd.graph.increment_version(value)
    except (TypeError, ValueError, RuntimeError, BufferError):
        text("device", device)
        for name, value in arrays.items():
            if value is not None and name != "mask":
                _tensors.check_arrays({name: value})
        raise


def _for_gpu(arrays: Arrays, options: dict[str, Any]) -> Arrays:
    like = next(filter(_gpu.holds, arrays.values()), None)
    if like is None:
        return arrays  # which the kernel refuses
    options["gpu"] = _gpu.place(like)
    return {
        name: _gpu.export(
            _gpu.upload(like, value) if name in _SENT and isinstance(value, np.ndarray) else value
        )
        for name, value in arrays.items()
    }


def shape_of(name: str, array: Array, axes: str) -> Sequence[int]:
    """For an array that sizes the outputs."""
    if getattr(array, "ndim", None) != axes.count(",") + 1:
        _tensors.check_arrays({name: array})
        _tensors.check_rank(name, array, axes)
    shape: Sequence[int] = array.shape
    return shape


def empty(like: Array, shape: Sequence[int], type_name: str | None = None) -> Array:
    if not _tensors.is_torch(like):
        if _tensors.is_cupy(like):
            return _gpu.empty(like, shape, type_name or _tensors.type_name(like))
        return _tensors.empty(shape, type_name or like.dtype)
    if math.prod(shape) * like.itemsize >= _tensors.LARGE_BYTES and like.is_cpu:
        return _torch_support().empty(shape, type_name or _tensors.type_name(like))
    torch = sys.modules["torch"]
    return like.new_empty(shape, dtype=type_name and getattr(torch, type_name))


def outputs(out: Sequence[Array | None] | None, count: int, like: Array) -> list[Array]:
    """`count` arrays of the shape of `like`: those in `out`, or else new ones."""
    shape = shape_of("residual", like, "T, H, N")
    if out is None:
        out = (None,) * count
    elif not isinstance(out, tuple | list) or len(out) != count:
        raise TypeError(f"out must be a tuple of {count} entries, each an array or None.")
    return [empty(like, shape) if given is None else given for given in out]


def indices(name: str, value: Any) -> Array:
    """Also takes a list, or a NumPy array of any integer type."""
    if value is None or _tensors.is_torch(value) or _tensors.is_cupy(value):
        return value
    array = np.asarray(value)
    if array.dtype == np.int32 or array.dtype == np.int64:
        return array
    if array.size and (array.dtype.kind not in "iu" or array.max() >= 2**63):
        raise TypeError(f"{name} must hold integers that fit int64, not {array.dtype}.")
    return array.astype(np.int64)


def sequences(starts: Any, state_slots: Any, accepted: Any = None) -> Arrays:
    given = {"starts": starts, "state_slots": state_slots, "accepted": accepted}
    return {name: indices(name, value) for name, value in given.items() if value is not None}


def is_one_plus(convention: str) -> bool:
    if convention not in ("direct", "one_plus"):
        raise ValueError(
            'convention must be "direct" for gains stored as they are, or "one_plus" for gains '
            f"stored less one, not {convention!r}."
        )
    return convention == "one_plus"
