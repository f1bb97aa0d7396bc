"""A scan that is ready to be fitted and imaged."""

import dataclasses
import sys
from collections.abc import Mapping
from os import PathLike
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

import assay
from assay import _core, _gpu, _ssb
from assay._counts import Counts
from assay._lazy import Source, is_lazy, lazy_frames
from assay.ssb._options import (
    Device,
    Method,
    Refit,
    Search,
    as_array,
    is_tensor,
    make_factor,
    make_image,
    make_search,
    make_settings,
)
from assay.ssb._results import (
    Calibration,
    Fit,
    Result,
    copy_fields,
    load_result,
    make_fit,
    make_result,
)


class SSB:
    """A scan that has been read and cleaned, ready to be fitted and imaged.

    `data` is a path, a scan from `assay.io.load`, a NumPy or PyTorch array, or a lazy one such as
    Dask's, Zarr's or h5py's. Its axes are (scan row, scan column, detector row, detector column).
    A 3D stack of frames needs `scan_shape`.
    Values given here win over a file's own, and over what would be measured.

    `region` is the scan's first row, end row, first column and end column. Detector pixels where
    `mask` is true are left out. `taper_px` fades the signal over that many positions at the edges.
    `scan_step_A` may be a (row, column) pair, or the 2 x 2 matrix from indices to places.
    `vacuum_probe` is a pattern taken through vacuum, which then gives the aperture.
    `bin` adds squares of detector pixels. `optics` is an earlier result, or its file, whose
    calibration stands in for what is not given; see `refit`.

    If `memory_bytes` cannot hold the disk's pixels, later calls read `data` again.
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
        bin: int = 1,
        optics: Result | str | PathLike[str] | None = None,
    ) -> None:
        if isinstance(data, str | PathLike):
            data = Counts(assay.io._open(data, scan_shape, dataset), None)
        elif dataset is not None:
            raise ValueError("A dataset can be named only when the data are given as a path.")
        self._torch = sys.modules["torch"] if is_tensor(data) else None
        counts = getattr(data, "counts", data)
        if isinstance(counts, Counts):
            frames = counts._frames
            scan_shape = counts._scan_shape if scan_shape is None else scan_shape
        elif _gpu.holds(data):
            frames = lazy_frames(Source(_gpu.OnHost(data)))
        elif is_lazy(data) and not self._torch:
            frames = lazy_frames(Source(data))
        else:
            frames = _core.view_array(as_array(data))
        self._inputs = frames.info.files
        settings = make_settings(
            voltage_kV,
            semiangle_mrad,
            scan_step_A,
            scan_shape,
            detector_step_mrad,
            center_px,
            clean,
            device,
            threads,
            memory_bytes,
            region,
            mask,
            taper_px,
            vacuum_probe,
            bin,
        )
        if isinstance(optics, str | PathLike):
            optics = load_result(optics)
        elif optics is not None and not isinstance(optics, Result):
            raise TypeError(f"optics must be a result or its path, not {type(optics).__name__}.")
        self._earlier = None if optics is None else optics._record
        if self._earlier is not None:
            settings = _ssb.reuse_calibration(self._earlier, frames, settings)
        self._engine = _ssb.SSB(frames, settings)

    @property
    def calibration(self) -> Calibration:
        return copy_fields(self._engine.calibration, Calibration)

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
        options = make_search(
            search,
            tilt,
            rotation_deg,
            transposed,
            aberrations,
            trials,
            seed,
            defocus_range_nm,
            other_branch,
        )
        return make_fit(self._engine.find_aberrations(options))

    def refit(self, what: Refit = "none", tilt: bool = False) -> Fit:
        """The earlier result's `optics`, checked against this scan, with `what` fitted again."""
        if self._earlier is None:
            raise ValueError("Only an SSB that was given optics can refit them.")
        options = _ssb.reuse_optics(self._earlier, what, make_search(tilt=tilt))
        return make_fit(self._engine.find_aberrations(options))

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
        """Makes the corrected phase image. The default fit is `optics`, or else a standard one."""
        factor = make_factor(upsampling_factor)
        image = make_image(method, damping, lowpass_inv_A, highpass_inv_A)
        if fit is None:
            fit = self.find_aberrations() if self._earlier is None else self.refit()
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
        record = self._engine.reconstruct(_ssb.make_fit(fit), factor, image)
        return make_result(record, fit, self._inputs, self._like_input)

    def _like_input(self, array: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._torch.from_dlpack(array) if self._torch else array
