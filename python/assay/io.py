"""Reading 4D-STEM scans, and tables of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assay import _core, _io
from assay._arguments import number, whole
from assay._counts import Counts
from assay._fields import build, declarations
from assay._foreign import open_foreign
from assay._lazy import lazy_frames
from assay._warnings import Warner

__all__ = ["Counts", "Scan", "Table", "load", "load_table"]


@dataclass(frozen=True)
class Scan:
    """A scan's counts, and whatever calibration its files record. It is a context manager."""

    counts: Counts
    format: str
    files: tuple[Path, ...]
    dataset: str | None
    scan_shape: tuple[int, int] | None
    voltage_kV: float | None
    scan_step_A: float | None
    flagged_pixels: tuple[tuple[int, int], ...]
    warnings: tuple[str, ...]
    row_step_A: float | None = None  # if it differs from the step between columns
    semiangle_mrad: float | None = None
    detector_step_mrad: float | None = None
    detector_step_inv_A: float | None = None

    def close(self) -> None:
        """Lets go of the files. An `SSB` that was made from the scan keeps them while it lives."""
        self.counts._open_frames = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def load(
    path: str | PathLike[str] | Sequence[str | PathLike[str]],
    scan_shape: tuple[int, int] | None = None,
    *,
    dataset: str | None = None,
    bin: int = 1,
    skip_frames: int | None = None,
    detector_shape: tuple[int, int] | None = None,
    element_type: DTypeLike | None = None,
    memory_bytes: int | None = None,
) -> Scan:
    """Opens a scan. Its frames are read later, but for those that register repeated scans to sum.

    `counts` is 4D, or 3D if neither the file nor `scan_shape` gives the scan's shape. `dataset`
    picks one where a file has several. `bin` adds squares of detector pixels. `skip_frames` leaves
    out the start of a stack. A file of plain frames needs `detector_shape` and `element_type`. A
    cube with the detector's axes first is reordered in a part of `memory_bytes`, or what is free.
    A bad file raises `ValueError`. DM and MRC files need RosettaSciIO, and Zarr needs zarr.
    """
    paths = [path] if isinstance(path, str | PathLike) else path
    options = {
        "skip_frames": skip_frames,
        "detector_shape": detector_shape,
        "element_type": element_type,
    }
    scans = [_open(each, scan_shape, dataset, options, memory_bytes) for each in paths]
    frames = _core.bin_frames(_io.sum_scans(scans, scan_shape), whole("bin", bin))
    info = frames.info
    shape = info.scan_shape(scan_shape)
    warnings = (*info.warnings, *filter(None, [info.step_doubt]))
    Warner()(warnings)
    return Scan(
        counts=Counts(frames, shape, warnings),
        format=info.format,
        files=tuple(info.files),
        dataset=info.dataset or None,
        scan_shape=shape,
        voltage_kV=info.voltage_kV,
        scan_step_A=info.scan_step_A,
        flagged_pixels=tuple(divmod(i, info.detector_shape[1]) for i in info.flagged_pixels),
        warnings=warnings,
        row_step_A=info.row_step_A,
        semiangle_mrad=info.semiangle_mrad,
        detector_step_mrad=info.detector_step_mrad,
        detector_step_inv_A=info.detector_step_inv_A,
    )


def _open(
    path: str | PathLike[str],
    scan_shape: tuple[int, int] | None,
    dataset: str | None,
    options: dict[str, Any],
    memory_bytes: int | None,
) -> _core.Frames:
    path = Path(path).absolute()
    given = {name: value for name, value in options.items() if value is not None}
    if format := _io.python_format(path):
        if given:
            raise ValueError(f"{path} takes no {', '.join(given)}; slice its counts instead.")
        return lazy_frames(open_foreign(path, format, dataset))
    if "element_type" in given:
        given["element_type"] = np.dtype(given["element_type"]).str
    most = int(number("memory_bytes", memory_bytes) or 0)
    return _io.load(path, dataset or "", scan_shape, build(_io.LoadOptions, given), most)


def _take_load_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name, None) for name in declarations(_io.LoadOptions)}


@dataclass(frozen=True, eq=False)
class Table:
    """Row by column, with NaN for missing cells. Without a header, the names are empty."""

    names: tuple[str, ...]
    values: NDArray[np.float64]


def load_table(
    path: str | PathLike[str],
    columns: Sequence[str] | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    empty_rows: str = "refuse",
) -> Table:
    """Reads CSV, TSV and the like, or a .npy file: the named columns, or all that hold numbers.

    The separator, decimal mark and header are worked out unless given. A file that could be read in
    two ways raises `ValueError`. So does an empty row in a table that has no column "time", unless
    `empty_rows` is "keep", which makes it NaN, or "skip".
    """
    names, values = _io.load_table(Path(path), columns, separator, decimal, header, empty_rows)
    return Table(tuple(names), values)
