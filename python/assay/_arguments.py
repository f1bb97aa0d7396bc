"""Type checks that name the argument, which the bindings' own errors do not."""

import sys
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    return float(value)


def number(name: str, value: object) -> float | None:
    return None if value is None else real(name, value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}.")
    return value


def whole(name: str, value: object) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_tensor(data: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def as_array(data: Any) -> NDArray[Any]:
    if not is_tensor(data):
        return np.asarray(data)
    if data.device.type != "cpu":
        raise ValueError(f"The tensor must be on the CPU, not on {data.device}.")
    in_numpy = data.dtype != sys.modules["torch"].bfloat16
    return np.from_dlpack(data.detach() if in_numpy else data.detach().float())
