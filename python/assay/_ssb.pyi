import numpy as np
from numpy.typing import NDArray

from assay._core import Frames, PhaseRecord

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

class SSB:
    calibration: Calibration
    def __init__(
        self,
        frames: Frames,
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
    ) -> None: ...
    def mean_pattern(self) -> NDArray[np.float32]: ...
    def find_aberrations(
        self,
        search: str,
        rotation_deg: float | None,
        transposed: bool | None,
        aberrations: dict[str, float],
        tilt: bool,
        trials: int,
        seed: int,
        defocus_range_nm: tuple[float, ...] | None,
        other_branch: bool,
    ) -> Fit: ...
    def reconstruct(
        self,
        fit: Fit,
        upsampling_factor: int | None,
        method: str,
        damping: float | None,
        lowpass_inv_A: float | None,
        highpass_inv_A: float | None,
    ) -> PhaseRecord: ...
