"""Frames from any array that can be sliced, read a piece at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay import _core

_PIECE_BYTES = 1 << 22
_LEAST_CACHE = 1 << 25
_MOST_CACHE = 1 << 30


@dataclass
class Source:
    """An array whose last two axes are the detector's, and what is known about it."""

    array: Any
    format: str = "array"
    files: list[Path] = field(default_factory=list)
    dataset: str = ""
    axes: list[tuple[float, str]] = field(default_factory=list)  # each step, and its unit
    voltage_kV: float | None = None
    semiangle_mrad: float | None = None
    step_doubt: str = ""
    warnings: list[str] = field(default_factory=list)


def is_lazy(data: object) -> bool:
    sliceable = all(hasattr(data, name) for name in ("shape", "dtype", "__getitem__"))
    return sliceable and not isinstance(data, np.ndarray | np.generic)


def lazy_frames(source: Source) -> _core.Frames:
    array = source.array
    shape = [int(side) for side in array.shape]
    dtype = np.dtype(array.dtype).newbyteorder("=")
    _core.check_dimensions(shape)
    rows, columns = (1, *shape[:-2])[-2:]
    frame_bytes = math.prod(shape[-2:]) * dtype.itemsize
    height, width = _piece_shape(array, (rows, columns), frame_bytes)
    piece_bytes = height * width * frame_bytes
    # Threads read neighbouring scan rows. With two layers of pieces kept, each is read once.
    layer = columns * height * frame_bytes if height > 1 else piece_bytes
    kept = max(1, min(max(2 * layer, _LEAST_CACHE), _MOST_CACHE) // piece_bytes)

    @lru_cache(kept)
    def piece(top: int, left: int) -> NDArray[Any]:
        index = (slice(top, min(top + height, rows)), slice(left, min(left + width, columns)))
        values = np.asarray(array[index[4 - len(shape) :]], dtype)
        return values.reshape(index[0].stop - top, index[1].stop - left, *shape[-2:])

    def read(first: int, count: int) -> NDArray[np.uint8]:
        frames = np.empty((count, *shape[-2:]), dtype)
        done = 0
        while done < len(frames):
            row, column = divmod(first + done, columns)
            line = piece(row - row % height, column - column % width)[row % height]
            run = line[column % width :][: len(frames) - done]
            frames[done : done + len(run)] = run
            done += len(run)
        return frames.reshape(-1).view(np.uint8)

    in_use = min((kept + 2 * _core.count_threads()) * piece_bytes, rows * columns * frame_bytes)
    return _core.call_for_frames(read, dtype.str, shape, in_use, source)


def _piece_shape(array: Any, scan: tuple[int, int], frame_bytes: int) -> tuple[int, int]:
    """Whole chunks of the scan's axes, where the array has them and they are not too large."""
    chunks: Sequence[Any] = getattr(array, "chunks", None) or [1] * len(array.shape)
    height, width = (1, *(int(np.max(sizes)) for sizes in chunks[:-2]))[-2:]
    most = max(1, _MOST_CACHE // 4 // frame_bytes)
    width = min(width, scan[1], most)
    height = min(height, scan[0], most // width)
    return height, min(scan[1], width * max(1, _PIECE_BYTES // (height * width * frame_bytes)))
