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
    flagged_pixels: list[int]
    warnings: list[str]
    element_type: str
    detector_shape: tuple[int, int]
    def scan_shape(self, given: tuple[int, int] | None) -> tuple[int, int] | None: ...

class Frames:
    info: FramesInfo
    def read(self, first: int, out: NDArray[np.uint8]) -> None: ...

def view_array(array: NDArray[Any], /) -> Frames: ...

class PhaseRecord:
    json: str
    phase: NDArray[np.float32]
    mean_pattern: NDArray[np.float32]
    tables: dict[str, dict[str, list[float]]]
    def image(self, name: str, /) -> NDArray[np.float32] | None: ...
