"""Single-sideband ptychography: aberrations and a phase image from a 4D-STEM scan.

Every pair is (row, column). A bad value raises `ValueError`, and a bad type `TypeError`.
"""

from collections.abc import Mapping

from assay import _ssb
from assay._handover import Handover
from assay.ssb._engine import SSB
from assay.ssb._results import Calibration, Fit, Result, load_result
from assay.ssb._series import Outcome, series

__all__ = [
    "SSB",
    "Calibration",
    "Fit",
    "Handover",
    "Outcome",
    "Result",
    "load_result",
    "series",
    "wavefront_error",
]


def wavefront_error(
    a: Mapping[str, float], b: Mapping[str, float], voltage_kV: float, semiangle_mrad: float
) -> float:
    """The rms difference of two wavefronts over the aperture, in radians, less the best plane."""
    return _ssb.wavefront_error(dict(a), dict(b), voltage_kV, semiangle_mrad)
