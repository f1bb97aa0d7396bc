"""What SSB finds."""

import dataclasses
import html
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from assay import _ssb
from assay._arguments import flag, real
from assay.ssb._options import Method, Search, several

_Record = TypeVar("_Record", "Calibration", "Fit")


@dataclass(frozen=True)
class Calibration:
    """What was given or measured before any fit."""

    voltage_kV: float
    semiangle_mrad: float
    scan_step_A: float
    scan_shape: tuple[int, int]
    detector_step_mrad: float
    center_px: tuple[float, float]
    disk_radius_px: float
    disk_pixels: int
    bad_pixels: int
    bad_frames: int
    descan_px: float
    scan_matrix_A: list[float] = field(default_factory=list)  # row by row


@dataclass(frozen=True)
class Fit:
    """The probe's optics, and how far they can be trusted.

    To reconstruct with known optics, make one: `Fit({"C10_nm": -50}, rotation_deg=12)`.
    Aberrations that are left out are zero. A fit whose optics were edited counts as made this way.
    """

    aberrations: dict[str, float] = field(default_factory=dict)
    rotation_deg: float = 0.0
    transposed: bool = False
    trusted_order: int = 0
    rotation_resolved: bool = False
    agreement: float = 0.0
    signal_z: float = 0.0
    explained: float | None = None
    seconds: dict[str, float] = field(default_factory=dict, compare=False)
    warnings: list[str] = field(default_factory=list)
    search: Search = "none"
    held: dict[str, float] = field(default_factory=dict)
    held_rotation_deg: float | None = None
    held_transposed: bool | None = None
    tilt_mrad: tuple[float, float] = (0.0, 0.0)
    depth_spread_nm: float = 0.0
    errors: dict[str, float] = field(default_factory=dict)  # standard errors of what was fitted
    trials: dict[str, list[float]] = field(default_factory=dict, repr=False)  # by column
    tilt: bool = False
    seed: int = 17
    defocus_range_nm: list[float] | None = None
    other_branch: bool = False
    # The optics that the checks above were made on, so that an edited fit does not inherit them.
    _checked: object = field(default=None, repr=False, compare=False)

    def _optics(self) -> dict[str, Any]:
        return {
            "aberrations": dict(self.aberrations),
            "rotation_deg": self.rotation_deg,
            "transposed": flag("transposed", self.transposed),
            "tilt_mrad": several("tilt_mrad", self.tilt_mrad, 2, real),
            "depth_spread_nm": self.depth_spread_nm,
        }


@dataclass(frozen=True, eq=False)
class Result:
    """A phase image, in radians. Its pixel (f * i, f * j) is scan position (i, j).

    `phase` is a PyTorch tensor if the scan was one. `summary` is what `assay ssb --json` prints.
    """

    phase: NDArray[np.float32] = field(repr=False)
    mean_pattern: NDArray[np.float32] = field(repr=False)
    upsampling_factor: int
    pixel_size_A: float
    fit: Fit
    backend: str
    seconds: dict[str, float]
    warnings: list[str]
    summary: dict[str, Any] = field(repr=False)
    _record: _ssb.Result = field(repr=False)
    _inputs: list[Path] = field(repr=False)
    method: Method = "phase_of_mean"
    amplitude: NDArray[np.float32] | None = field(default=None, repr=False)  # of complex and wdd
    bright_field: NDArray[np.float32] | None = field(default=None, repr=False)
    dark_field: NDArray[np.float32] | None = field(default=None, repr=False)
    resolution_A: float | None = None
    ring_correlation: dict[str, list[float]] = field(default_factory=dict, repr=False)
    loss: float | None = None  # of mean_phase

    @property
    def calibration(self) -> Calibration:
        return copy_fields(self._record.calibration, Calibration)

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Writes an HDF5 result with a TIFF and a PNG beside it, and returns those three paths.

        The report goes beside them too, as .html.
        """
        from assay import _jobs

        return _jobs.save_result(path, self._record, self._inputs)

    def report(self) -> str:
        """One self-contained HTML page."""
        from assay import _jobs

        return _jobs.report_html(self._record)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style sheet from restyling the notebook.
        page = html.escape(self.report())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:60rem;border:0"></iframe>'


def load_result(path: str | PathLike[str]) -> Result:
    """Reads a saved result, of this or any earlier release."""
    from assay import _jobs

    record = _jobs.load_result(path)
    source = json.loads(record.json)["source"]["path"]
    return make_result(record, make_fit(record.fit), [Path(source)] if source else [])


def make_fit(found: _ssb.Fit) -> Fit:
    fit = copy_fields(found, Fit)
    return dataclasses.replace(fit, _checked=fit._optics())


def make_result(
    record: _ssb.Result,
    fit: Fit,
    inputs: list[Path],
    convert: Callable[[NDArray[np.float32]], NDArray[np.float32]] = np.asarray,
) -> Result:
    summary = json.loads(record.json)
    names = ("phase", "mean_pattern", "amplitude", "bright_field", "dark_field")
    images: dict[str, Any] = {
        name: convert(image) for name in names if (image := getattr(record, name)).size
    }
    keys = ("upsampling_factor", "pixel_size_A", "backend", "seconds", "warnings", "method")
    rings = {"correlation": record.ring_correlation, "frequency_inv_A": record.ring_frequencies}
    return Result(
        **images,
        **{key: summary[key] for key in (*keys, "resolution_A", "loss")},
        fit=fit,
        summary=summary,
        ring_correlation=rings if record.ring_correlation else {},
        _record=record,
        _inputs=inputs,
    )


def copy_fields(source: object, kind: type[_Record]) -> _Record:
    names = [each.name for each in dataclasses.fields(kind) if not each.name.startswith("_")]
    return kind(**{name: getattr(source, name) for name in names})
