"""What the kernels need of NumPy, PyTorch and CuPy alike. The last two are never imported here."""

import importlib
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from assay import _core
from assay._arguments import whole

# An array of NumPy, PyTorch or CuPy. Results are of the kind that the arguments are.
Array = Any

LARGE_BYTES = 2**21
_CACHE_LINE = 64
_TYPES = ("float32", "bfloat16", "float16", "float64", "int32", "int64", "uint8")


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_cupy(value: object) -> bool:
    return "cupy" in sys.modules and isinstance(value, sys.modules["cupy"].ndarray)


def _kind(value: object) -> str | None:
    if isinstance(value, np.ndarray):
        return "a NumPy array"
    return "a PyTorch tensor" if is_torch(value) else "a CuPy array" if is_cupy(value) else None


def type_name(array: Array) -> str:
    return str(array.dtype).removeprefix("torch.")


def numpy_type(kind: Any) -> np.dtype[Any]:
    """From a name, or a type of NumPy's or PyTorch's."""
    name = str(kind).removeprefix("torch.")
    if name == "bfloat16":
        kind = importlib.import_module("ml_dtypes").bfloat16
    elif name in _TYPES:
        kind = name
    dtype: np.dtype[Any] = np.dtype(kind)
    return dtype


def check_arrays(
    required: dict[str, Array], optional: dict[str, Array] | None = None, *, meta: bool = False
) -> bool:
    """Returns whether they are PyTorch's. They must all be of one kind.

    With `meta`, they may all be PyTorch's tensors of a shape alone.
    """
    given = {**required, **{k: v for k, v in (optional or {}).items() if v is not None}}
    first = next(iter(given))
    torch, wanted = is_torch(given[first]), _kind(given[first])
    meta = meta and all(is_torch(value) and value.is_meta for value in given.values())
    for name, value in given.items():
        if wanted is None or _kind(value) != wanted:
            kind = f"{wanted}, as {first} is" if wanted else "a NumPy array or a PyTorch tensor"
            raise TypeError(f"{name} must be {kind}, not {type(value).__name__}.")
        if torch and not meta and value.device.type not in ("cpu", "cuda"):
            raise ValueError(f"{name} must be on the CPU or a CUDA GPU, not on {value.device}.")
        if torch and value.layout != sys.modules["torch"].strided:
            raise ValueError(f"{name} must be a dense tensor, not {value.layout}.")
        if (kind := type_name(value)) not in _TYPES:
            hint = "; view it as pairs of real numbers" if kind.startswith("complex") else ""
            raise TypeError(f"{name} cannot be of type {kind}{hint}.")
    return torch


def check_rank(name: str, array: Array, axes: str) -> None:
    if array.ndim != len(axes.split(",")):
        raise ValueError(f"{name} must have the shape [{axes}], not {list(array.shape)}.")


def thread_count(threads: int | None) -> int:
    if threads is not None and abs(whole("threads", threads)) > 2**16:
        raise ValueError(f"threads must be between 0 and 65536, not {threads}.")
    return int(threads or 0)


def empty(shape: Sequence[int], dtype: Any) -> Array:
    """Starts on a cache line, so that a kernel can write past the cache."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if LARGE_BYTES <= size < 2**62:
        return np.ndarray(shape, dtype, _core.allocate_result(size))
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)
