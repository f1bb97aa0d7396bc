"""An array whose frames stay in their file until they are asked for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assay import _core

# Ctrl-C is answered between reads, and a crop never holds more than this of whole frames.
_BYTES_PER_READ = 1 << 25


class Counts:
    """A scan's values as stored, in file order. Slice it, or pass it to `np.asarray`.

    Any NumPy index works. Only the frames that it selects are read.
    """

    def __init__(
        self, frames: _core.Frames, scan_shape: tuple[int, int] | None, warned: Sequence[str] = ()
    ) -> None:
        self._open_frames: _core.Frames | None = frames
        self._warned = warned
        self._scan_shape = scan_shape
        self.dtype: np.dtype[Any] = np.dtype(frames.info.element_type)
        self.shape: tuple[int, ...] = (
            *(scan_shape or (frames.info.frame_count,)),
            *frames.info.detector_shape,
        )

    @property
    def _frames(self) -> _core.Frames:
        if self._open_frames is None:
            raise ValueError("The scan is closed.")
        return self._open_frames

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Counts(shape={self.shape}, dtype={self.dtype})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Counts are read from a file, so they cannot be had without a copy.")
        return np.asarray(self[...], dtype=dtype)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        scan = self.shape[:-2]
        numbers = np.arange(math.prod(scan)).reshape(scan)
        if all(_is_basic(part) for part in parts):
            parts = self._one_per_axis(parts)
            return self._read(np.asarray(numbers[parts[:-2]]), parts[-2:])[()]

        # Indexing broadcast views tells which frame and which pixel each element comes from.
        pixels = np.arange(math.prod(self.shape[-2:])).reshape(self.shape[-2:])
        frame_of = np.asarray(np.broadcast_to(numbers[..., None, None], self.shape)[key])
        pixel_of = np.broadcast_to(pixels, self.shape)[key]
        needed, slot = np.unique(frame_of, return_inverse=True)
        frames = self._read(needed, ()).reshape(needed.size, pixels.size)
        return frames[slot.reshape(frame_of.shape), pixel_of]

    def _one_per_axis(self, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        np.broadcast_to(0, self.shape)[parts]  # NumPy raises its own errors for a bad index
        if Ellipsis not in parts:
            parts = (*parts, Ellipsis)
        at = parts.index(Ellipsis)
        return (*parts[:at], *[slice(None)] * (self.ndim + 1 - len(parts)), *parts[at + 1 :])

    def _read(self, numbers: NDArray[np.intp], crop: tuple[Any, ...]) -> NDArray[Any]:
        detector = self.shape[-2:]
        cropped = np.broadcast_to(0, detector)[crop].shape
        flat = numbers.ravel()
        out = np.empty((flat.size, *cropped), self.dtype)
        longest = max(1, _BYTES_PER_READ // (math.prod(detector) * self.dtype.itemsize))
        gaps = np.flatnonzero(np.diff(flat) != 1) + 1
        starts = np.union1d(np.arange(0, flat.size, longest), gaps).tolist()
        for start, end in zip(starts, [*starts[1:], flat.size], strict=False):
            frames = np.empty((end - start, *detector), self.dtype)
            self._frames.read(int(flat[start]), frames.reshape(end - start, -1).view(np.uint8))
            out[start:end] = frames[(slice(None), *crop)]
        return out.reshape(numbers.shape + cropped)


def _is_basic(part: object) -> bool:
    whole = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return whole or isinstance(part, slice) or part is Ellipsis
