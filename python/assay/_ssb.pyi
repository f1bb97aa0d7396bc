import numpy as np
from numpy.typing import NDArray

from assay._core import Frames

def wavefront_error(
    a: dict[str, float], b: dict[str, float], voltage_kV: float, semiangle_mrad: float, /
) -> float: ...
def tpe_log_densities(
    history: list[float], scores: list[float], points: list[float], /
) -> list[float]: ...

# These have the fields of the dataclasses of the same names in assay.ssb.
class Calibration: ...
class Fit: ...

def make_fit(fit: object, /) -> Fit: ...

class Settings: ...
class SearchOptions: ...
class ImageOptions: ...

def make_settings(
    voltage_kV: float | None,
    semiangle_mrad: float | None,
    scan_step_A: float | None,
    scan_shape: tuple[int, int] | None,
    detector_step_mrad: float | None,
    center_px: tuple[float, float] | None,
    clean: bool,
    device: str,
    threads: int,
    memory_bytes: int,
    region: tuple[int, ...] | None,
    mask: NDArray[np.uint8] | None,
    taper_px: int,
    scan_matrix_A: tuple[float, ...] | None,
    vacuum_probe: NDArray[np.float32] | None,
    bin: int,
) -> Settings: ...
def make_search(
    search: str,
    rotation_deg: float | None,
    transposed: bool | None,
    aberrations: dict[str, float],
    tilt: bool,
    trials: int,
    seed: int,
    defocus_range_nm: tuple[float, ...] | None,
    other_branch: bool,
) -> SearchOptions: ...
def make_image(
    method: str, damping: float | None, lowpass_inv_A: float | None, highpass_inv_A: float | None
) -> ImageOptions: ...

class Result:
    fit: Fit
    calibration: Calibration
    json: str
    ring_frequencies: list[float]
    ring_correlation: list[float]
    phase: NDArray[np.float32]
    mean_pattern: NDArray[np.float32]
    amplitude: NDArray[np.float32]
    bright_field: NDArray[np.float32]
    dark_field: NDArray[np.float32]

def check_refit(name: str, /) -> None: ...
def reuse_calibration(earlier: Result, frames: Frames, given: Settings, /) -> Settings: ...
def reuse_optics(earlier: Result, refit: str, given: SearchOptions, /) -> SearchOptions: ...

class SSB:
    calibration: Calibration
    def __init__(self, frames: Frames, settings: Settings, /) -> None: ...
    def mean_pattern(self) -> NDArray[np.float32]: ...
    def find_aberrations(self, options: SearchOptions, /) -> Fit: ...
    def reconstruct(
        self, fit: Fit, upsampling_factor: int | None, image: ImageOptions
    ) -> Result: ...
