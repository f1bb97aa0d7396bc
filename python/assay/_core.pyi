from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

def version() -> str: ...
def allocate_result(size: int, /) -> NDArray[np.uint8]: ...

class FramesInfo:
    format: str
    files: list[Path]
    dataset: str
    frame_count: int
    voltage_kV: float | None
    scan_step_A: float | None
    row_step_A: float | None
    semiangle_mrad: float | None
    detector_step_mrad: float | None
    detector_step_inv_A: float | None
    flagged_pixels: list[int]
    step_doubt: str
    warnings: list[str]
    element_type: str
    detector_shape: tuple[int, int]
    def scan_shape(self, given: tuple[int, int] | None) -> tuple[int, int] | None: ...

class Frames:
    info: FramesInfo
    def read(self, first: int, out: NDArray[np.uint8]) -> None: ...

def view_array(array: NDArray[Any], /) -> Frames: ...
def call_for_frames(
    read: Callable[[int, int], NDArray[np.uint8]],
    type: str,
    shape: list[int],
    buffer_bytes: int,
    source: object,
    /,
) -> Frames: ...
def bin_frames(frames: Frames, factor: int, /) -> Frames: ...
def check_dimensions(shape: list[int], /) -> None: ...
def detector_comes_first(axes: list[tuple[float, str]], /) -> bool: ...
def count_threads() -> int: ...
def available_memory() -> int: ...
