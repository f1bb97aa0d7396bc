"""Nested Python values, as the named arrays that a gate takes."""

import copy
import dataclasses
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

RawArray = tuple[str, list[int], NDArray[np.uint8]]
RawArrays = dict[str, RawArray]

MAX_DEPTH = 32
_SCALARS = {bool, int, float, complex}


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _members(value: Any, depth: int) -> Iterable[tuple[Any, Any]] | None:
    """A container's keys and values. A list of numbers of one type is an array, not a container."""
    if depth > MAX_DEPTH:
        raise ValueError(f"Values may be nested at most {MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        return value.items()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, tuple):
        return zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    if isinstance(value, list):
        types = set(map(type, value))
        return None if len(types) == 1 and types <= _SCALARS else enumerate(value)
    return None


def _raw(value: Any) -> RawArray | None:
    name = None
    if _is_tensor(value):
        value = value.detach().cpu().resolve_conj().resolve_neg()
        if value.dtype == sys.modules["torch"].bfloat16:
            name, value = "bfloat16", value.view(sys.modules["torch"].int16)
    elif isinstance(value, bytes | bytearray | str):
        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
        return "bytes", [], np.frombuffer(data, np.uint8)
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        return _raw(hex(value))
    elif not (isinstance(value, list | int | float | complex) or hasattr(value, "__array__")):
        return None
    array = np.asarray(value)
    if array.dtype.hasobject or (
        isinstance(value, list) and type(value[0]) is not type(array.item(0))
    ):
        return _raw(" ".join(map(hex, value))) if isinstance(value, list) else None
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return name or array.dtype.name, list(array.shape), native.reshape(-1).view(np.uint8)


def _leaves(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    members = _members(value, depth)
    if isinstance(value, np.ma.MaskedArray):
        members = [("data", value.filled(0)), ("mask", np.ma.getmaskarray(value))]
    elif isinstance(value, np.ndarray) and value.dtype.names:
        members = [(field, value[field]) for field in value.dtype.names]
    for key, member in members or ():
        yield from _leaves(member, f"{name}.{key}" if name else str(key), depth + 1)
    if members is None and value is not None:
        yield name or "result", value


def outputs_of(value: object) -> RawArrays:
    arrays: RawArrays = {}
    for name, leaf in _leaves(value, ""):
        raw = _raw(leaf)
        if raw is None:
            raise TypeError(f"'{name}' is a {type(leaf).__name__}, which cannot be gated.")
        if arrays.setdefault(name, raw) is not raw:
            raise ValueError(f"Two outputs are both named '{name}'.")
    return arrays


def inputs_of(arguments: tuple[Any, ...]) -> RawArrays:
    """With any gradients that tensors hold, and without what is not an array."""
    arrays = {}
    for name, leaf in _leaves(arguments, "inputs"):
        arrays[name] = _raw(leaf)
        if _is_tensor(leaf) and leaf.is_leaf and leaf.grad is not None:
            arrays[f"{name}.grad"] = _raw(leaf.grad)
    return {name: raw for name, raw in arrays.items() if raw is not None}


def same(a: RawArray, b: RawArray | None) -> bool:
    return b is not None and a[:2] == b[:2] and np.array_equal(a[2], b[2])


def copy_arrays(value: Any, depth: int = 0) -> Any:
    """Copies arrays and the containers around them, and shares everything else."""
    if _is_tensor(value):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    members = _members(value, depth)
    if members is None:
        return copy.copy(value) if isinstance(value, list | bytearray) else value
    copies = {key: copy_arrays(member, depth + 1) for key, member in members}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(copies.values())
    if isinstance(value, Mapping) and not isinstance(value, dict):
        return copies
    result = copy.copy(value)
    for key, member in copies.items():
        (type(result).__setitem__ if isinstance(value, dict) else object.__setattr__)(
            result, key, member
        )
    return result
