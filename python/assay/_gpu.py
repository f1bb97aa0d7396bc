"""PyTorch's and CuPy's arrays on a GPU. Neither library is imported here."""

import sys
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from assay._tensors import Array, is_cupy, is_torch, numpy_type, type_name


def holds(value: Any) -> bool:
    return is_cupy(value) or (is_torch(value) and value.is_cuda)


def _stream(array: Array) -> Any:
    if is_cupy(array):
        return sys.modules["cupy"].cuda.get_current_stream(array.device.id)
    return sys.modules["torch"].cuda.current_stream(array.device)


def place(array: Array) -> tuple[int, int]:
    """The GPU, and the stream on which its library would now work on the array."""
    if is_cupy(array):
        return array.device.id, _stream(array).ptr
    return array.device.index, _stream(array).cuda_stream


def export(value: Any) -> object:
    # The kernel goes on CuPy's own stream, so DLPack is asked for no synchronisation.
    return value.__dlpack__(stream=-1) if is_cupy(value) else value


def empty(like: Array, shape: Sequence[int], kind: str) -> Array:
    if is_torch(like):
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], kind))
    with like.device:
        return sys.modules["cupy"].empty(shape, numpy_type(kind))


def upload(like: Array, values: NDArray[Any]) -> Array:
    if is_torch(like):
        return sys.modules["torch"].tensor(values, device=like.device)
    with like.device:
        return sys.modules["cupy"].asarray(values)


class OnHost:
    """Slices of an array on a GPU, as NumPy's."""

    def __init__(self, array: Array) -> None:
        _stream(array).synchronize()  # other threads will read it, on other streams
        self._array = array
        self.shape = tuple(array.shape)
        self.dtype = self[(slice(0),) * array.ndim].dtype

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        piece = self._array[key]
        if is_torch(piece) and type_name(piece) == "bfloat16":
            piece = piece.float()  # NumPy has no such type
        values: NDArray[Any] = piece.get() if is_cupy(piece) else piece.numpy(force=True)
        return values
