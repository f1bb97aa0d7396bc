from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay import _ssb

class Options(_ssb._Declared): ...

class Result(_ssb._Declared):
    calibration: _ssb.Calibration
    misfits: list[float]
    held_out: list[int]
    slices: list[NDArray[np.float32]]
    probe: list[NDArray[np.complex64]]
    json: str
    def hand_over(self, tool: str, /) -> tuple[Any, ...]: ...
    def as_earlier(self) -> _ssb.Result: ...

class Reconstruction:
    def run(self) -> None: ...
    def result(self) -> Result: ...

class Scan:
    def __init__(self, engine: _ssb.SSB, /) -> None: ...
    def begin(
        self, start: _ssb.Fit | _ssb.Optics | _ssb.Result | Result, options: Options, /
    ) -> Reconstruction: ...
