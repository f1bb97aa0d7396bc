"""Single-sideband ptychography: aberrations and a phase image from a 4D-STEM scan.

Every pair is (row, column). A bad value raises `ValueError`, and a bad type `TypeError`.
"""

import dataclasses
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

import assay
from assay import _core, _ssb
from assay._arguments import flag, number, real, text, whole
from assay._counts import Counts

__all__ = ["SSB", "Calibration", "Fit", "Result", "wavefront_error"]

Search = Literal["standard", "broad", "primary", "none"]
Method = Literal[
    "phase_of_mean", "mean_phase", "phase", "complex", "obf", "matched", "parallax", "icom", "wdd"
]
Device = Literal["auto", "cpu", "cuda", "reference"]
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
            "tilt_mrad": _several("tilt_mrad", self.tilt_mrad, 2, real),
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
    _record: _core.PhaseRecord = field(repr=False)
    _inputs: list[Path] = field(repr=False)
    method: Method = "phase_of_mean"
    amplitude: NDArray[np.float32] | None = field(default=None, repr=False)  # of complex and wdd
    bright_field: NDArray[np.float32] | None = field(default=None, repr=False)
    dark_field: NDArray[np.float32] | None = field(default=None, repr=False)
    resolution_A: float | None = None
    ring_correlation: dict[str, list[float]] = field(default_factory=dict, repr=False)
    loss: float | None = None  # of mean_phase

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Writes an HDF5 result with a TIFF and a PNG beside it, and returns their paths."""
        from assay import _io

        return _io.save_result(path, self._record, self._inputs)


class SSB:
    """A scan that has been read and cleaned, ready to be fitted and imaged.

    `data` is a path, a scan from `assay.io.load`, or a NumPy or PyTorch array with axes (scan row,
    scan column, detector row, detector column). A 3D stack of frames needs `scan_shape`.
    Values given here win over a file's own, and over what would be measured.

    `region` is the scan's first row, end row, first column and end column. Detector pixels where
    `mask` is true are left out. `taper_px` fades the signal over that many positions at the edges.
    `scan_step_A` may be a (row, column) pair, or the 2 x 2 matrix from indices to places.
    `vacuum_probe` is a pattern taken through vacuum, which then gives the aperture.
    """

    def __init__(
        self,
        data: "str | PathLike[str] | assay.io.Scan | Counts | ArrayLike",
        voltage_kV: float | None = None,
        semiangle_mrad: float | None = None,
        scan_step_A: float | ArrayLike | None = None,
        *,
        scan_shape: tuple[int, int] | None = None,
        dataset: str | None = None,
        detector_step_mrad: float | None = None,
        center_px: tuple[float, float] | None = None,
        clean: bool = True,
        device: Device = "auto",
        threads: int | None = None,
        memory_bytes: int | None = None,
        region: tuple[int, int, int, int] | None = None,
        mask: ArrayLike | None = None,
        taper_px: int = 0,
        vacuum_probe: ArrayLike | None = None,
    ) -> None:
        if isinstance(data, str | PathLike):
            data = assay.io.load(data, dataset=dataset)
        elif dataset is not None:
            raise ValueError("A dataset can be named only when the data are given as a path.")
        self._torch = sys.modules["torch"] if _is_tensor(data) else None
        counts = getattr(data, "counts", data)
        if isinstance(counts, Counts):
            frames, self._inputs = counts._frames, counts._frames.info.files
            scan_shape = counts._scan_shape if scan_shape is None else scan_shape
        else:
            frames = _core.view_array(_as_array(data))
            self._inputs = []
        self._engine = _ssb.SSB(
            frames,
            number("voltage_kV", voltage_kV),
            number("semiangle_mrad", semiangle_mrad),
            None if np.ndim(scan_step_A) else number("scan_step_A", scan_step_A),
            scan_shape,
            number("detector_step_mrad", detector_step_mrad),
            center_px,
            flag("clean", clean),
            device,
            whole("threads", threads or 0),
            int(number("memory_bytes", memory_bytes) or 0),
            _several("region", region, 4, whole),
            None if mask is None else _as_mask(mask),
            whole("taper_px", taper_px),
            _as_matrix(scan_step_A) if np.ndim(scan_step_A) else None,
            None if vacuum_probe is None else _as_probe(vacuum_probe),
        )

    @property
    def calibration(self) -> Calibration:
        return _copy_fields(self._engine.calibration, Calibration)

    @property
    def mean_pattern(self) -> NDArray[np.float32]:
        return self._like_input(self._engine.mean_pattern())

    def find_aberrations(
        self,
        search: Search = "standard",
        tilt: bool = False,
        *,
        rotation_deg: float | None = None,
        transposed: bool | None = None,
        aberrations: Mapping[str, float] | None = None,
        trials: int = 400,
        seed: int = 17,
        defocus_range_nm: tuple[float, float] | None = None,
        other_branch: bool = False,
    ) -> Fit:
        """Fits the optics with no starting values. A value given here is held fixed.

        "standard" goes through fifth order, "primary" fits the rotation, C10 and C12, and "none"
        only checks the given values against the data. "broad" adds `trials` of a global search.
        `tilt` also fits a thick specimen's tilt and depth.
        """
        if not 0 <= whole("seed", seed) < 2**63:
            raise ValueError(f"The seed cannot be {seed}.")
        found = self._engine.find_aberrations(
            search,
            number("rotation_deg", rotation_deg),
            None if transposed is None else flag("transposed", transposed),
            dict(aberrations or {}),
            flag("tilt", tilt),
            whole("trials", trials),
            int(seed),
            _several("defocus_range_nm", defocus_range_nm, 2, real),
            flag("other_branch", other_branch),
        )
        fit = _copy_fields(found, Fit)
        return dataclasses.replace(fit, _checked=fit._optics())

    def reconstruct(
        self,
        fit: Fit | None = None,
        upsampling_factor: int | Literal["auto"] = "auto",
        *,
        method: Method = "phase_of_mean",
        damping: float | None = None,
        lowpass_inv_A: float | None = None,
        highpass_inv_A: float | None = None,
    ) -> Result:
        """Makes the corrected phase image, after a standard fit if none is given."""
        if isinstance(upsampling_factor, str) and upsampling_factor != "auto":
            raise ValueError(
                f"The upsampling factor must be 'auto' or an integer, not {upsampling_factor!r}."
            )
        if fit is None:
            fit = self.find_aberrations()
        elif not isinstance(fit, Fit):
            raise TypeError(f"The fit must be an assay.ssb.Fit, not {type(fit).__name__}.")
        optics = fit._optics()
        if optics == fit._checked:
            fit = dataclasses.replace(fit, transposed=optics["transposed"])
        else:
            fit = Fit(
                **optics,
                held=optics["aberrations"],
                held_rotation_deg=optics["rotation_deg"],
                held_transposed=optics["transposed"],
            )
        automatic = isinstance(upsampling_factor, str)
        factor = None if automatic else whole("upsampling_factor", upsampling_factor)
        record = self._engine.reconstruct(
            _ssb.make_fit(fit),
            factor,
            text("method", method),
            number("damping", damping),
            number("lowpass_inv_A", lowpass_inv_A),
            number("highpass_inv_A", highpass_inv_A),
        )
        images = {
            name: self._like_input(image)
            for name in ("amplitude", "bright_field", "dark_field")
            if (image := record.image(name)) is not None
        }
        summary = json.loads(record.json)
        return Result(
            phase=self._like_input(record.phase),
            mean_pattern=self._like_input(record.mean_pattern),
            upsampling_factor=summary["upsampling_factor"],
            pixel_size_A=summary["pixel_size_A"],
            fit=fit,
            backend=summary["backend"],
            seconds=summary["seconds"],
            warnings=summary["warnings"],
            summary=summary,
            _record=record,
            _inputs=self._inputs,
            method=method,
            amplitude=images.get("amplitude"),
            bright_field=images["bright_field"],
            dark_field=images["dark_field"],
            resolution_A=summary["resolution_A"],
            ring_correlation=record.tables.get("ring_correlation", {}),
            loss=summary["loss"],
        )

    def _like_input(self, array: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._torch.from_dlpack(array) if self._torch else array


def wavefront_error(
    a: Mapping[str, float], b: Mapping[str, float], voltage_kV: float, semiangle_mrad: float
) -> float:
    """The rms difference of two wavefronts over the aperture, in radians, less the best plane."""
    return _ssb.wavefront_error(dict(a), dict(b), voltage_kV, semiangle_mrad)


def _several(
    name: str, values: Any, count: int, each: Callable[[str, object], Any]
) -> tuple[Any, ...] | None:
    if values is None:
        return None
    if np.shape(values) != (count,):
        raise ValueError(f"{name} must be {count} numbers, not {values!r}.")
    return tuple(each(name, value) for value in values)


def _as_mask(mask: Any) -> NDArray[np.uint8]:
    values = _as_array(mask)
    if values.ndim != 2 or values.dtype.kind not in "buif" or np.isnan(values).any():
        raise ValueError("The mask must be a 2D array of booleans or numbers.")
    return np.ascontiguousarray(values != 0, np.uint8)


def _as_probe(probe: Any) -> NDArray[np.float32]:
    values = _as_array(probe)
    if values.ndim != 2 or values.dtype.kind not in "buif":
        raise ValueError("The vacuum probe must be a 2D array of numbers.")
    return np.ascontiguousarray(values, np.float32)


def _as_matrix(steps: Any) -> tuple[float, ...]:
    values = np.reshape([real("scan_step_A", each) for each in np.ravel(steps)], np.shape(steps))
    if values.shape == (2,) and (values > 0).all():
        values = np.diag(values)
    if values.shape != (2, 2):
        raise ValueError("scan_step_A must be a number, two positive ones, or a 2 x 2 matrix.")
    return tuple(values.ravel().tolist())


def _is_tensor(data: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def _as_array(data: Any) -> NDArray[Any]:
    if not _is_tensor(data):
        return np.asarray(data)
    if data.device.type != "cpu":
        raise ValueError(f"The scan must be on the CPU, not on {data.device}.")
    in_numpy = data.dtype != sys.modules["torch"].bfloat16
    return np.from_dlpack(data.detach() if in_numpy else data.detach().float())


def _copy_fields(source: object, kind: type[_Record]) -> _Record:
    names = [each.name for each in dataclasses.fields(kind) if not each.name.startswith("_")]
    return kind(**{name: getattr(source, name) for name in names})
